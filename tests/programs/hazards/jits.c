/* JIT code that has no unwind information. The compiler's own return addresses are the truth. */
#include "hazards.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each piece of code takes a function, and calls it. In the first two, the entry comes after the
 * call, which never returns, so that analysis finds neither a prologue nor an epilogue. */
// clang-format off
#ifdef __aarch64__
typedef uint32_t code_unit;
enum { ENTRY = 8, RETURN = 4, JUMPED_RETURN = 16, SWITCHED_RETURN = 12 };
/* blr x0; brk; entry: stp fp, lr, [sp, #-32]!; mov fp, sp; stp xzr, xzr, [sp, #16]; b start */
static const code_unit keeps_fp[] = {0xd63f0000, 0xd4200000, 0xa9be7bfd, 0x910003fd, 0xa9017fff, 0x17fffffb};
/* blr x0; brk; entry: stp xzr, lr, [sp, #-16]!; b start */
static const code_unit omits_fp[] = {0xd63f0000, 0xd4200000, 0xa9bf7bff, 0x17fffffd};
/* stp fp, lr, [sp, #-16]!; mov fp, sp; adr lr, back; br x0; back: ldp fp, lr, [sp], #16; ret */
static const code_unit jumps[] = {0xa9bf7bfd, 0x910003fd, 0x1000005e, 0xd61f0000, 0xa8c17bfd, 0xd65f03c0};
/* The second argument is a new stack. mov sp, x1; adr lr, root; br x0; root: brk */
static const code_unit switches[] = {0x9100003f, 0x1000005e, 0xd61f0000, 0xd4200000};
#else
typedef uint8_t code_unit;
enum { ENTRY = 4, RETURN = 2, JUMPED_RETURN = 14, SWITCHED_RETURN = 13 };
/* call rdi; ud2; entry: push rbp; mov rbp, rsp; jmp start */
static const code_unit keeps_fp[] = {0xff, 0xd7, 0x0f, 0x0b, 0x55, 0x48, 0x89, 0xe5, 0xeb, 0xf6};
/* call rdi; ud2; entry: push 0; jmp start */
static const code_unit omits_fp[] = {0xff, 0xd7, 0x0f, 0x0b, 0x6a, 0x00, 0xeb, 0xf8};
/* push rbp; mov rbp, rsp; lea rax, [back]; push rax; jmp rdi; back: pop rbp; ret */
static const code_unit jumps[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x8d, 0x05, 3, 0, 0, 0, 0x50, 0xff, 0xe7, 0x5d, 0xc3};
/* The second argument is a new stack. mov rsp, rsi; lea rax, [root]; push rax; jmp rdi; root: ud2 */
static const code_unit switches[] = {0x48, 0x89, 0xf4, 0x48, 0x8d, 0x05, 3, 0, 0, 0, 0x50, 0xff, 0xe7, 0x0f, 0x0b};
#endif
// clang-format on

enum { HEAP_SIZE = 1 << 16, STACK_SIZE = 1 << 16 };

static uint64_t pcs[DEEPEST];
static uint8_t flags[DEEPEST];
static struct jitunwind_stack stack = {sizeof stack, pcs, flags, DEEPEST, 0};
static int end;
static bool have_walks_agreed;
static jmp_buf way_out;
static void *above_jit;

/* The code is placed far from the start of a mapping of its own, where nothing precedes it. */
static char *emit(const void *code, size_t size)
{
    char *heap = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(heap != MAP_FAILED);
    memset(heap, sizeof(code_unit) == 1 ? 0xf4 : 0, HEAP_SIZE); /* hlt, or udf */
    char *start = memcpy(heap + HEAP_SIZE - METHOD_SPACING, code, size);
    __builtin___clear_cache(heap, heap + HEAP_SIZE);
    return start;
}

static void declare(const char *code, size_t size, enum jitunwind_format format,
                    uint32_t code_flags)
{
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = code,
                                            .code_size = size,
                                            .format = format,
                                            .name = "Generated",
                                            .flags = code_flags};
    REQUIRE(jitunwind_register(&method) == 0);
}

static void walk_and_leave(void)
{
    /* The later walks use what the first ones have cached. */
    for (int round = 0; round < 3; round++)
        end = jitunwind_capture(NULL, &stack);
    have_walks_agreed = walks_are_complete(NULL);
    longjmp(way_out, 1);
}

/* Asking for the frame's address gives this function a frame record, which a walk could be misled
 * by. */
static NOINLINE void enter(const char *entry, void *argument)
{
    above_jit = ((void **)__builtin_frame_address(0))[1];
    if (setjmp(way_out) == 0)
        ((void (*)(void (*)(void), void *))entry)(walk_and_leave, argument);
    NO_TAIL_CALL();
}

static bool is_whole_through(const char *return_address)
{
    uint64_t function = 0;
    jitunwind_find_function((const char *)pcs[2] - 1, &function);
    return end == JITUNWIND_END_COMPLETE && have_walks_agreed &&
           pcs[1] == (uintptr_t)return_address && (function == (uintptr_t)enter) &&
           pcs[3] == (uintptr_t)above_jit;
}

void frame_pointers(void)
{
    char *code = emit(keeps_fp, sizeof keeps_fp);
    enter(code + ENTRY, NULL);
    REQUIRE(is_whole_through(code + RETURN) && flags[2] & JITUNWIND_FRAME_GUESSED);

    /* Following FP here would skip `enter`, so the walk must stop instead. */
    code = emit(omits_fp, sizeof omits_fp);
    enter(code + ENTRY, NULL);
    REQUIRE(end == JITUNWIND_END_NO_RULE && stack.depth == 2);

    /* Code that is declared to keep frame pointers needs no guess, except for the size of its
     * frame. */
    code = emit(keeps_fp, sizeof keeps_fp);
    const struct jitunwind_table heap = {.struct_size = sizeof heap,
                                         .code = code,
                                         .code_size = sizeof keeps_fp,
                                         .format = JITUNWIND_FRAME_POINTERS};
    REQUIRE(jitunwind_register_table(&heap) == 0);
    enter(code + ENTRY, NULL);
    REQUIRE(is_whole_through(code + RETURN));
    REQUIRE(sizeof(code_unit) > 1 || !(flags[2] & JITUNWIND_FRAME_GUESSED));
}

static int accept(void *accepted, struct jitunwind_return *address)
{
    return address->value == (uintptr_t)accepted;
}

void roots_and_accepted_addresses(void)
{
    char *code = emit(jumps, sizeof jumps);
    enter(code, NULL);
    REQUIRE(end == JITUNWIND_END_BAD_RETURN && stack.depth == 1);
    REQUIRE(jitunwind_set_repair_hook(accept, code + JUMPED_RETURN) == 0);
    enter(code, NULL);
    REQUIRE(is_whole_through(code + JUMPED_RETURN) && flags[1] & JITUNWIND_FRAME_REPAIRED);

    static _Alignas(16) char other_stack[STACK_SIZE];
    char *top = other_stack + STACK_SIZE;
    code = emit(switches, sizeof switches);
    enter(code, top);
    REQUIRE(end == JITUNWIND_END_BAD_RETURN && stack.depth == 1);
    declare(code, sizeof switches, JITUNWIND_ANALYZE, JITUNWIND_CODE_ROOT);
    enter(code, top);
    REQUIRE(end == JITUNWIND_END_COMPLETE && have_walks_agreed && stack.depth == 2 &&
            pcs[1] == (uintptr_t)code + SWITCHED_RETURN);
}

void second_stack(void)
{
#ifdef __aarch64__
    // clang-format off
    static const uint32_t root[] = {0xaa0103f4, 0x94000001};  /* mov x20, x1; bl outer */
    static const uint32_t both[] = {
        0xf81f8e9e, 0xd1006294, 0x94000002, 0xd4200000,  /* outer: push lr; sub x20, x20, #24; bl inner; brk */
        0xf81f8e9e, 0xd63f0000, 0xd4200000};             /* inner: push lr; blr x0; brk */
    // clang-format on
    uint32_t all[(sizeof root + sizeof both) / sizeof *root];
    static uint64_t frames[8];
    memcpy((char *)memcpy(all, root, sizeof root) + sizeof root, both, sizeof both);
    char *code = emit(all, sizeof all);
    declare(code, 8, JITUNWIND_ANALYZE, JITUNWIND_CODE_ROOT);
    declare(code + 8, 16, JITUNWIND_ANALYZE, JITUNWIND_CODE_STACK_REGISTER(20));
    declare(code + 24, 12, JITUNWIND_ANALYZE, JITUNWIND_CODE_STACK_REGISTER(20));
    enter(code, frames + 8);
    REQUIRE(end == JITUNWIND_END_COMPLETE && have_walks_agreed && stack.depth == 4);
    REQUIRE(pcs[1] == (uintptr_t)code + 32 && pcs[2] == (uintptr_t)code + 20 &&
            pcs[3] == (uintptr_t)code + 8);
#endif
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = pcs,
                                            .code_size = 8,
                                            .flags = JITUNWIND_CODE_STACK_REGISTER(5)};
    REQUIRE(jitunwind_register(&method) == -EINVAL);
}

static bool has_name(const void *address, const char *expected, const void *expected_start)
{
    char name[METHOD_SPACING];
    uint64_t start = 0;
    return jitunwind_find_name(address, name, sizeof name, &start) == (int)strlen(expected) &&
           strcmp(name, expected) == 0 && start == (uintptr_t)expected_start;
}

void names_of_any_address(void)
{
    char cut[4];
    char *code = emit(jumps, sizeof jumps);
    REQUIRE(jitunwind_find_name(code, cut, sizeof cut, NULL) == -ENOENT);
    REQUIRE(jitunwind_find_name(NULL, NULL, 1, NULL) == -EINVAL);
    declare(code, sizeof jumps, JITUNWIND_ANALYZE, 0);
    REQUIRE(has_name(code + 5, "Generated", code));
    REQUIRE(has_name((char *)walk_and_leave + 5, "walk_and_leave", walk_and_leave));
    REQUIRE(has_name((char *)jitunwind_check + 4, "jitunwind_check", jitunwind_check));
    REQUIRE(jitunwind_find_name(walk_and_leave, cut, sizeof cut, NULL) ==
            sizeof "walk_and_leave" - 1);
    REQUIRE(strcmp(cut, "wal") == 0);
}

static struct jitunwind_file *followed;

static void use_parents_handle(void)
{
    REQUIRE(jitunwind_file_read(followed) == -ECHILD);
    jitunwind_file_close(followed);
}

/* The test's watchdog ends this if the thread never reads the line. */
void followed_file(void)
{
    char path[] = "/tmp/jitunwind-followed-XXXXXX";
    char *code = emit(jumps, sizeof jumps);
    int file = mkstemp(path);
    REQUIRE(jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &followed) == 0);
    REQUIRE(jitunwind_file_follow(followed, NULL, NULL) == 0);
    REQUIRE(jitunwind_file_follow(followed, NULL, NULL) == -EBUSY);
    REQUIRE(dprintf(file, "%lx %zx Later\n", (unsigned long)code, sizeof jumps) > 0);
    while (!has_name(code, "Later", code))
        usleep(1000);
    REQUIRE(jitunwind_file_read(followed) == 0 && unlink(path) == 0);
    run_in_child(use_parents_handle);
    jitunwind_file_close(followed);
    REQUIRE(jitunwind_lookup(code, NULL, NULL, 0) == -ENOENT);
}
