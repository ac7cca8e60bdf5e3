/* jitdump and perf map files, as they are written. */
#include "listing.h"
#include "machine.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __aarch64__
enum { MACHINE = EM_AARCH64 };
#define OUTERMOST "071e"
#define RETURN_COLUMN "1e"
#else
enum { MACHINE = EM_X86_64 };
#define OUTERMOST "0710"
#define RETURN_COLUMN "10"
#endif

static char path[] = "/tmp/jitunwind-test.XXXXXX";
static int descriptor;
static struct jitunwind_file *file;
static uint8_t dump[1 << 18];
static size_t dump_size;

static void set_up(void)
{
    descriptor = mkstemp(path);
    cr_assert_geq(descriptor, 0);
}

static void tear_down(void)
{
    jitunwind_file_close(file);
    unlink(path);
}

TestSuite(files, .init = set_up, .fini = tear_down);

static int append(const void *bytes, size_t size)
{
    cr_assert_eq(write(descriptor, bytes, size), (ssize_t)size);
    return jitunwind_file_read(file);
}

static int append_text(const char *text)
{
    return append(text, strlen(text));
}

static const char *name_at(uintptr_t address)
{
    static char name[64];
    return jitunwind_lookup((void *)address, NULL, name, sizeof name) == 0 ? name : "none";
}

Test(files, a_perf_map_grows_has_faults_and_reuses_addresses)
{
    cr_assert_eq(jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &file), 0);
    cr_expect_eq(append_text("10000 40 JS:*first a.js:1\n0x10040\t20 second\r\n10060 2"), 2);
    cr_expect_str_eq(name_at(0x1003f), "JS:*first a.js:1");
    cr_expect_str_eq(name_at(0x10040), "second");
    cr_expect_str_eq(name_at(0x10060), "none");
    cr_expect_eq(append_text("00 third\n"), 1);
    cr_expect_str_eq(name_at(0x1025f), "third");

    cr_expect_eq(append_text("\nwords\n20000\n20000 0 empty\n20000 -1 negative\n2000g 10 letter\n"
                             "ffffffffffffffff 10 wraps\n0 10 null\n20000 100000000 huge\n"),
                 0);
    cr_expect_eq(append_text("10030 20 reuser\n"), 1);
    cr_expect_str_eq(name_at(0x10000), "none");
    cr_expect_str_eq(name_at(0x10040), "reuser");
    cr_expect_str_eq(name_at(0x10060), "third");
    jitunwind_file_close(file);
    file = NULL;
    cr_expect_str_eq(name_at(0x10060), "none");
}

Test(files, another_owners_methods_are_left_alone)
{
    const struct jitunwind_method theirs = {
        .struct_size = sizeof theirs, .code = (void *)0x10000, .code_size = 16, .name = "theirs"};
    cr_assert_eq(jitunwind_register(&theirs), 0);
    cr_assert_eq(jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &file), 0);
    cr_expect_eq(append_text("10000 40 ours\n"), 0);
    cr_expect_str_eq(name_at(0x10000), "theirs");
}

Test(files, a_stale_file_is_forgotten_when_it_is_rewritten)
{
    cr_assert_eq(jitunwind_file_open(JITUNWIND_FILE_PERF_MAP, path, &file), 0);
    cr_expect_eq(append_text("10000 40 old\n"), 1);
    cr_assert(ftruncate(descriptor, 0) == 0 && lseek(descriptor, 0, SEEK_SET) == 0);
    cr_expect_eq(append_text("20000 40 new and longer\n"), 1);
    cr_expect_str_eq(name_at(0x10000), "none");
    cr_expect_str_eq(name_at(0x20000), "new and longer");
}

Test(files, each_fault_has_its_errno)
{
    cr_expect_eq(jitunwind_file_open(0, path, &file), -EINVAL);
    cr_expect_eq(jitunwind_file_open(JITUNWIND_FILE_JITDUMP, "", &file), -EINVAL);
    cr_assert_eq(jitunwind_file_open(JITUNWIND_FILE_JITDUMP, path, &file), 0);
    cr_expect_eq(append_text("This is no jitdump, though it is long enough to be one."), -EBADMSG);
    unlink(path);
    cr_expect_eq(jitunwind_file_read(file), -ENOENT);
    cr_assert_eq(mkfifo(path, S_IRWXU), 0);
    cr_expect_eq(jitunwind_file_read(file), -EPERM);
}

static void put(const void *bytes, size_t size)
{
    memcpy(dump + dump_size, bytes, size);
    dump_size += size;
}

static void put_record(uint32_t kind, const uint64_t *words, size_t count, const void *tail,
                       size_t tail_size)
{
    put((const uint32_t[]){kind, (uint32_t)(16 + 8 * count + tail_size), 0, 0}, 16);
    put(words, 8 * count);
    put(tail, tail_size);
}

static void put_load(uint64_t address, const char *name)
{
    put_record(0, (const uint64_t[]){0, address, address, 12, 0}, 5, name, strlen(name) + 1);
}

static int keep_source(void *source, const struct jitunwind_frame *frame)
{
    *(enum jitunwind_source *)source = frame->source;
    return 1;
}

static enum jitunwind_source source_at(uint64_t address)
{
    enum jitunwind_source source;
    const struct jitunwind_registers registers = {.pc = address, .known = UINT32_MAX};
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .registers = &registers,
                                                   .on_frame = keep_source,
                                                   .argument = &source};
    jitunwind_walk(&options);
    return source;
}

/* None of the addresses is mapped. */
Test(files, a_jitdump_gives_the_same_methods_wherever_it_is_cut)
{
    static const uint8_t debug_info[100000];
    uint8_t frames[64] = {0};
    /* The code's 12 bytes are padded to 16, and the FDE's pointer is 28 further on. */
    size_t size = parse_hex("10000000 00000000 01 7a5200 01 78" RETURN_COLUMN "01 1b 0c0708"
                            "10000000 18000000 d4ffffff 0c000000 00" OUTERMOST "00",
                            frames);
    put((const uint32_t[10]){0x4a695444, 1, 40, MACHINE}, 40);
    put_record(4, (const uint64_t[]){size + 20, 20, 0}, 3, frames, size + 20);
    put_load(0x10000, "described");
    put_load(0x20000, "bare");
    put_record(4, (const uint64_t[]){30, 20, 0}, 3, frames + 1, 30);
    put_load(0x30000, "misdescribed");
    put_record(0, (const uint64_t[]){0, 0x40000, 0x40000, 12, 0}, 5, "unterminated", 12);
    put_record(1, (const uint64_t[]){0, 0, 0x10000, 0x20004, 12, 0}, 6, "", 0);
    size_t fine = dump_size;
    put_record(2, (const uint64_t[]){0}, 1, debug_info, sizeof debug_info);
    put_load(0x50000, "last");

    cr_assert_eq(jitunwind_file_open(JITUNWIND_FILE_JITDUMP, path, &file), 0);
    int registered = 0;
    for (size_t at = 0; at < fine + 30; at++)
        registered += append(dump + at, 1);
    cr_expect_eq(registered + append(dump + fine + 30, dump_size - fine - 30), 5);
    cr_expect_str_eq(name_at(0x10000), "none");
    cr_expect_str_eq(name_at(0x20000), "none");
    cr_expect_str_eq(name_at(0x2000f), "described");
    cr_expect_eq(source_at(0x2000c), JITUNWIND_SOURCE_EH_FRAME);
    cr_expect_str_eq(name_at(0x30000), "misdescribed");
    cr_expect_eq(source_at(0x30000), JITUNWIND_SOURCE_NONE);
    cr_expect_str_eq(name_at(0x40000), "none");
    cr_expect_eq(append((const uint32_t[4]){0, 15}, 16), -EBADMSG);
    cr_expect_str_eq(name_at(0x50000), "last");
}
