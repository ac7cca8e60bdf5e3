/* What the drop-in says of registers, names and entries given to _U_dyn_register. */
#define UNW_LOCAL_ONLY
#include "listing.h"
#include "tiny_jit.h"

#include <criterion/criterion.h>
#include <libunwind.h>
#include <malloc.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))

enum { HEAP_SIZE = 4096, FDE_OFFSET = 64, MARK = 0x1234 };

/* It saves a register, and on ARM64 also d8, clears them, and calls its argument. The description
 * has a personality routine, which is read through a pointer. */
#ifdef __aarch64__
enum { WATCHED = UNW_AARCH64_X19, SCRATCH = UNW_AARCH64_X9 };
#define WATCHED_NAME "x19"
static const char saver[] = "fd7bbea9 f30b00f9 e80f00fd 130080d2 08e4002f 00003fd6"
                            "e80f40fd f30b40f9 fd7bc2a8 c0035fd6";
static const char native_info[] = "0a002010 dc03 d002 83 e4 e4e4";
static const char cie[] = "18000000 00000000 01 7a505200 04 78 1e 06 9b00010000 1b 0c1f00 0000";
static const char fde[] =
    "1c000000 44000000 00000000 28000000 00 41 0e20 9d04 9e03 41 9302 41 054801 00";
#else
enum { WATCHED = UNW_X86_64_RBX, SCRATCH = UNW_X86_64_RCX };
#define WATCHED_NAME "rbx"
static const char saver[] = "53 31db ffd7 5b c3";
static const char native_info[] = "01010100 0130 0000";
static const char cie[] = "18000000 00000000 01 7a505200 01 78 10 06 9b00010000 1b 0c0708 9001";
static const char fde[] = "14000000 44000000 00000000 07000000 00 41 0e10 8302 0000";
#endif

static uint8_t *code;
static size_t code_size;
static uint8_t *frames;
static int32_t table[2];

static void set_up(void)
{
    code = mmap(NULL, (size_t)2 * HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    code_size = parse_hex(saver, code);
    __builtin___clear_cache((char *)code, (char *)code + code_size);
    frames = code + HEAP_SIZE;
    parse_hex(cie, frames);
    parse_hex(fde, frames + FDE_OFFSET);
    memcpy(frames + FDE_OFFSET + 8, &(int32_t){-(HEAP_SIZE + FDE_OFFSET + 8)}, sizeof(int32_t));
    memcpy(frames + 18 + 0x100, &(uint64_t){MARK}, sizeof(uint64_t));
}

TestSuite(dropin, .init = set_up, .timeout = 120);

static unw_dyn_info_t entry_in(int format)
{
    bool from_code = format == UNW_INFO_FORMAT_IP_OFFSET;
    table[0] = from_code ? 0 : -HEAP_SIZE;
    table[1] = FDE_OFFSET;
    return (unw_dyn_info_t){
        .start_ip = (uintptr_t)code,
        .end_ip = (uintptr_t)code + code_size,
        .format = format,
        .u.rti = {.segbase = (uintptr_t)frames, .table_len = 1, .table_data = (uintptr_t)table}};
}

static struct seen {
    char name[16];
    int name_result;
    unw_word_t offset;
    unw_word_t pc;
    unw_proc_info_t procedure;
    unw_word_t watched;
    bool has_scratch;
    bool has_vector;
    double vector;
    enum jitunwind_source source;
} seen;

static int keep_source(void *unused, const struct jitunwind_frame *frame)
{
    (void)unused;
    if (frame->function == (uintptr_t)code)
        seen.source = frame->source;
    return 0;
}

static NOINLINE void inspect(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t ignored;
    seen = (struct seen){0};
    jitunwind_walk(&(struct jitunwind_walk_options){
        .struct_size = sizeof(struct jitunwind_walk_options), .on_frame = keep_source});
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    cr_assert_gt(unw_step(&cursor), 0);
    unw_get_reg(&cursor, UNW_REG_IP, &seen.pc);
    seen.name_result = unw_get_proc_name(&cursor, seen.name, sizeof seen.name, &seen.offset);
    unw_get_proc_info(&cursor, &seen.procedure);
    cr_assert_gt(unw_step(&cursor), 0);
    cr_assert_eq(unw_is_signal_frame(&cursor), 0);
    cr_assert_eq(unw_get_reg(&cursor, WATCHED, &seen.watched), 0);
    seen.has_scratch = unw_get_reg(&cursor, SCRATCH, &ignored) == 0;
#ifdef __aarch64__
    unw_fpreg_t vector;
    seen.has_vector = unw_get_fpreg(&cursor, UNW_AARCH64_V8, &vector) == 0;
    memcpy(&seen.vector, &vector, sizeof seen.vector);
#endif
}

/* Twice: the second walk is warm, and locates registers only when it is asked for one. */
static NOINLINE void run_and_expect(enum jitunwind_source source)
{
    for (volatile int round = 0; round < 2; round++) {
        register uint64_t watched __asm__(WATCHED_NAME) = MARK;
#ifdef __aarch64__
        register double vector __asm__("d8") = 2.5;
        __asm__ volatile("" : "+w"(vector));
#endif
        __asm__ volatile("" : "+r"(watched));
        ((void (*)(void (*)(void)))code)(inspect);
        __asm__ volatile("" : "+r"(watched));
#ifdef __aarch64__
        __asm__ volatile("" : "+w"(vector));
        cr_expect(source == JITUNWIND_SOURCE_ANALYSIS ? !seen.has_vector : seen.vector == 2.5);
#endif
        cr_expect_eq(seen.source, source);
        cr_expect_eq(seen.watched, MARK);
        cr_expect(!seen.has_scratch);
        cr_expect_eq(seen.procedure.start_ip, (uintptr_t)code);
        cr_expect_eq(seen.procedure.end_ip, (uintptr_t)code + code_size);
    }
}

Test(dropin, a_registered_method_has_registers_bounds_and_a_name)
{
    uint8_t info[16];
    struct jitunwind_method method = {.struct_size = sizeof method,
                                      .code = code,
                                      .code_size = code_size,
                                      .format = TINY_FORMAT,
                                      .info = info,
                                      .info_size = parse_hex(native_info, info),
                                      .name = "Saver"};
    cr_assert_eq(jitunwind_register(&method), 0);
    run_and_expect((enum jitunwind_source)TINY_FORMAT);
    cr_expect_str_eq(seen.name, "Saver");
    cr_expect(seen.name_result == 0 && seen.offset == seen.pc - (uintptr_t)code);

    cr_assert_eq(jitunwind_unregister(code), 0);
    method.format = JITUNWIND_ANALYZE;
    method.name = "A name that does not fit";
    cr_assert_eq(jitunwind_register(&method), 0);
    run_and_expect(JITUNWIND_SOURCE_ANALYSIS);
    cr_expect_str_eq(seen.name, "A name that doe");
    cr_expect_eq(seen.name_result, -UNW_ENOMEM);
}

Test(dropin, a_table_entry_has_its_own_bounds)
{
    bool is_arm64 = TINY_FORMAT == JITUNWIND_ARM64_XDATA;
    const uint32_t entry[] = {0, is_arm64 ? HEAP_SIZE : (uint32_t)code_size, HEAP_SIZE};
    parse_hex(native_info, frames);
    const struct jitunwind_table image = {
        sizeof image, code, HEAP_SIZE, TINY_FORMAT, entry, 1, (uintptr_t)code, "image", 0, 0};
    cr_assert_eq(jitunwind_register_table(&image), 0);
    run_and_expect((enum jitunwind_source)TINY_FORMAT);
    cr_expect_str_eq(seen.name, "image");
}

Test(dropin, each_format_of_dynamic_entry_is_used_until_it_is_cancelled)
{
    const int formats[] = {UNW_INFO_FORMAT_REMOTE_TABLE, UNW_INFO_FORMAT_IP_OFFSET};
    for (int i = 0; i < 2; i++) {
        unw_dyn_info_t entry = entry_in(formats[i]);
        _U_dyn_register(&entry);
        run_and_expect(JITUNWIND_SOURCE_EH_FRAME);
        cr_expect_eq(seen.procedure.handler, MARK);
        _U_dyn_cancel(&entry);
        cr_expect_neq(jitunwind_lookup(code, NULL, NULL, 0), 0);
    }
    unw_dyn_info_t named = entry_in(UNW_INFO_FORMAT_DYNAMIC);
    named.u.pi = (unw_dyn_proc_info_t){.name_ptr = (uintptr_t) "Named"};
    _U_dyn_register(&named);
    run_and_expect(JITUNWIND_SOURCE_ANALYSIS);
    cr_expect_str_eq(seen.name, "Named");
    _U_dyn_cancel(&named);

    unw_dyn_info_t ordinary = entry_in(UNW_INFO_FORMAT_TABLE); /* upstream crashes on this one */
    _U_dyn_register(&ordinary);
    ((void (*)(void (*)(void)))code)(inspect);
    cr_expect_eq(seen.source, JITUNWIND_SOURCE_ANALYSIS);
}

Test(dropin, the_newest_of_overlapping_entries_wins)
{
    unw_dyn_info_t older = entry_in(UNW_INFO_FORMAT_IP_OFFSET);
    unw_dyn_info_t newer = {.start_ip = older.start_ip,
                            .end_ip = older.end_ip,
                            .format = UNW_INFO_FORMAT_DYNAMIC,
                            .u.pi.name_ptr = MARK};
    _U_dyn_register(&older);
    _U_dyn_register(&newer);
    run_and_expect(JITUNWIND_SOURCE_ANALYSIS);
    _U_dyn_cancel(&newer);
    run_and_expect(JITUNWIND_SOURCE_EH_FRAME);
    _U_dyn_register(&newer);
    _U_dyn_cancel(&older);
    run_and_expect(JITUNWIND_SOURCE_ANALYSIS);
}

static long mapped_pages(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    cr_assert(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strtol(text, NULL, 10);
}

Test(dropin, looking_an_entry_up_leaks_nothing)
{
    unw_dyn_info_t entry = entry_in(UNW_INFO_FORMAT_IP_OFFSET);
    unw_context_t context;
    unw_cursor_t cursor;
    _U_dyn_register(&entry);
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    unw_set_reg(&cursor, UNW_REG_IP, (uintptr_t)code + 4);
    long before = mapped_pages();
    for (int i = 0; i < 5000; i++)
        unw_get_proc_info(&cursor, &seen.procedure);
    cr_expect_eq(seen.procedure.handler, MARK);
    cr_expect_lt(mapped_pages() - before, 20);
}

Test(dropin, code_with_all_the_bits_of_the_trampoline_is_no_signal_frame)
{
    unw_context_t context;
    unw_cursor_t cursor;
    parse_hex("e9ff9fd2 1f2003d5", code); /* mov x9, #0xffff; nop */
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    unw_set_reg(&cursor, UNW_REG_IP, (uintptr_t)code);
    cr_expect_eq(unw_is_signal_frame(&cursor), 0);
    munmap(code, HEAP_SIZE);
    cr_expect_leq(unw_is_signal_frame(&cursor), 0);
}
