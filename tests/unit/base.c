/* Tests the helpers in base/: the vector, the intern table, atomic files and the PE reader. */
#include "base/files.h"
#include "base/intern.h"
#include "base/pe.h"
#include "base/vector.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_ints(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

Test(vector, it_grows_sorts_and_searches)
{
    struct VECTOR(int) numbers = {0};
    vector_sort(&numbers, compare_ints);
    cr_expect_null(vector_search(&numbers, &(int){0}, compare_ints));
    for (int i = 999; i >= 0; i--)
        cr_assert(vector_add(&numbers, 2 * i));
    cr_expect(numbers.count == 1000 && numbers.items[0] == 1998);
    vector_sort(&numbers, compare_ints);
    cr_expect_eq(vector_search(&numbers, &(int){500}, compare_ints), &numbers.items[250]);
    cr_expect_null(vector_search(&numbers, &(int){501}, compare_ints));
    numbers.failed = true;
    cr_expect(!vector_add(&numbers, 1) && numbers.count == 1000);
    vector_free(&numbers);
    cr_expect(!numbers.items && numbers.count == 0 && !numbers.failed);
}

Test(intern, keys_keep_their_numbers_and_values_as_the_table_grows)
{
    struct intern_table table = {0};
    cr_expect_null(intern_find(&table, "", 0));
    for (int32_t key = 0; key < 1000; key++) {
        cr_assert_eq(intern(&table, &key, sizeof key), key);
        table.entries[key].value = (uint64_t)key * 3;
    }
    for (int32_t key = 0; key < 1000; key++) {
        cr_assert_eq(intern(&table, &key, sizeof key), key);
        cr_assert_eq(intern_find(&table, &key, sizeof key)->value, (uint64_t)key * 3);
    }
    cr_expect_null(intern_find(&table, "\0\0", 3), "a prefix of the key 0 is another key");
    cr_expect_eq(table.count, 1000);
    table.is_closed = true;
    cr_expect_eq(intern(&table, "new", 3), INTERN_FAILED);
    cr_expect_eq(intern_id(&table, &(int32_t){7}, sizeof(int32_t)), 8);
    intern_free(&table);
}

static int write_word(const char *path, const char *word, struct write_options options)
{
    return file_write(path, (struct span){(const uint8_t *)word, strlen(word)}, options);
}

static void expect_file(const char *word, mode_t mode)
{
    struct text content = {0};
    struct stat status;
    cr_assert(file_read("file", &content) == 0 && stat("file", &status) == 0);
    cr_expect_str_eq(text_string(&content), word);
    cr_expect_eq(status.st_mode & 0777, mode);
    text_free(&content);
}

Test(file_write, it_follows_its_options_and_leaves_no_temporary_file)
{
    char directory[] = "/tmp/jitunwind-unit-XXXXXX";
    cr_assert(mkdtemp(directory) && chdir(directory) == 0);
    umask(027);
    cr_expect_eq(write_word("file", "first", (struct write_options){0}), 0);
    cr_expect_eq(write_word("file", "second", (struct write_options){0}), EEXIST);
    expect_file("first", 0640);
    cr_expect_eq(write_word("file", "third", (struct write_options){true, 0604}), 0);
    expect_file("third", 0604);
    cr_expect_eq(write_word("file", "4", (struct write_options){true, 0}), 0);
    expect_file("4", 0604);
    cr_expect_eq(write_word("missing/file", "", (struct write_options){0}), ENOENT);
    cr_assert_eq(mkdir("inner", 0700), 0);
    cr_expect_eq(write_word("inner", "", (struct write_options){true, 0}), EISDIR);
    cr_expect_eq(file_check_replaceable("inner"), EISDIR);
    cr_expect_eq(file_check_replaceable("new"), 0);
    cr_expect(unlink("file") == 0 && rmdir("inner") == 0 && rmdir(directory) == 0);
}

/* The test image has one section. The offsets below are taken from the formats' specifications. */
enum { SIGNATURE = 0x80, OPTIONAL = SIGNATURE + 24, IN_FILE = 0x200, RVA = 0x1000, SIZE = 0x200 };
static uint8_t bytes[RVA + SIZE];

static void put(size_t offset, uint32_t word)
{
    memcpy(bytes + offset, &word, sizeof word);
}

/* Builds the image with its section's content at an offset: IN_FILE, or RVA as if it were mapped.
 */
static void build_image(bool is_64_bit, uint32_t content)
{
    uint32_t optional_size = is_64_bit ? 240 : 224;
    size_t section = OPTIONAL + optional_size;
    memset(bytes, 0, sizeof bytes);
    put(0x3c, SIGNATURE);
    put(SIGNATURE, 'P' | 'E' << 8);
    put(SIGNATURE + 4, 0xd11d | 1 << 16); /* ARM64 Linux, and one section */
    put(SIGNATURE + 20, optional_size);
    put(OPTIONAL, is_64_bit ? 0x20b : 0x10b);
    put(OPTIONAL + (is_64_bit ? 224 : 208), RVA); /* the CLI header starts the section */
    put(section + 8, SIZE);
    put(section + 12, RVA);
    put(section + 16, SIZE);
    put(section + 20, IN_FILE);
    put(content + 8, RVA + 0x180); /* MetaData */
    put(content + 12, 0x40);
    put(content + 64, RVA + 0x80); /* ManagedNativeHeader */
    const uint32_t header[] = {
        'R' | 'T' << 8 | 'R' << 16, 9, 0, 2, 100, RVA, 1, 116, RVA + 0x100, 6};
    memcpy(bytes + content + 0x80, header, sizeof header);
    memcpy(bytes + content + 0x100, "a.dll", 6);
}

static void expect_image(const struct pe_image *image)
{
    struct pe_range range;
    char name[6];
    cr_expect_eq(image->machine, MACHINE_ARM64 ^ MACHINE_LINUX_XOR);
    cr_expect(pe_find_metadata(image, &range) && range.rva == RVA + 0x180 && range.size == 0x40);
    cr_expect_not(pe_find_ready_to_run(image, READYTORUN_METHOD_DEF_ENTRY_POINTS, &range));
    cr_assert(pe_find_ready_to_run(image, READYTORUN_OWNER_COMPOSITE_EXECUTABLE, &range));
    cr_assert(range.size == sizeof name && pe_read(image, range, name));
    cr_expect_str_eq(name, "a.dll");
    cr_expect_not(pe_read(image, (struct pe_range){RVA + SIZE - 1, 2}, name));
    cr_expect_not(pe_read(image, (struct pe_range){RVA - 1, 2}, name));
    cr_expect_null(pe_find_section(image, (struct pe_range){RVA + 1, UINT32_MAX}));
}

Test(pe, both_header_sizes_are_read_from_files_and_from_memory)
{
    struct pe_image image;
    for (int is_64_bit = 0; is_64_bit < 2; is_64_bit++) {
        build_image(is_64_bit, IN_FILE);
        cr_assert(pe_open_file(&image, (struct span){bytes, IN_FILE + SIZE}));
        expect_image(&image);
        struct span rest = pe_bytes_from(&image, RVA + 0x100);
        cr_expect(rest.bytes == bytes + IN_FILE + 0x100 && rest.size == SIZE - 0x100);
        cr_assert(pe_open_memory(&image, peek_process, (uintptr_t)bytes, true));
        expect_image(&image);
        build_image(is_64_bit, RVA);
        cr_assert(pe_open_memory(&image, peek_process, (uintptr_t)bytes, false));
        expect_image(&image);
    }
}

Test(pe, damaged_and_truncated_files_are_refused)
{
    enum { END_OF_HEADERS = OPTIONAL + 240 + 40 };
    struct pe_image image;
    struct pe_range range;
    const struct span file = {bytes, IN_FILE + SIZE};
    build_image(true, IN_FILE);
    for (size_t size = 0; size < file.size; size++) {
        bool is_open = pe_open_file(&image, span_part(file, 0, size));
        cr_assert_eq(is_open, size >= END_OF_HEADERS);
        cr_assert(!is_open || pe_bytes_from(&image, RVA).size == 0);
    }
    put(IN_FILE + 0x80, 0);
    cr_expect(pe_open_file(&image, file) && !pe_find_ready_to_run(&image, 116, &range));
    const size_t fields[] = {0x3c, SIGNATURE, SIGNATURE + 4, OPTIONAL};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        build_image(true, IN_FILE);
        put(fields[i], UINT32_MAX);
        cr_expect_not(pe_open_file(&image, file));
    }
}
