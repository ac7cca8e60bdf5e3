#include "agent/runtimes/clr/work/entry_points.h"

#include <string.h>

#define FIRST_HELPER HELPER_PREFIX "UNDEF"
/* Only precompiled code calls these, so their entries in the table of addresses are empty. */
#define UNUSED_HELPER HELPER_PREFIX "READYTORUN_"

enum {
    LARGEST_TABLES = 2 << 20,
    FEWEST_QCALLS = 64,
    FEWEST_FCALL_CLASSES = 12,
    MOST_FCALLS_OF_CLASS = 256,
    FEWEST_HELPERS = 128,
    MOST_HELPERS = 320,
    DAC_WORDS_SEARCHED = 96,
    STRING_CONSTRUCTORS = 9,
    FCALL_END_OF_ARRAY = 1, /* flags of an ECFunc */
    FCALL_HAS_SIGNATURE = 2,
};

/* A copy of a library's tables. */
struct words {
    const struct library_layout *library;
    uint64_t *items;
    size_t count;
};

/* The result is empty on failure. The caller frees its items. */
static struct words read_tables(peek_function *peek, const struct library_layout *library)
{
    uint64_t size = library->tables.end - library->tables.start;
    struct words words = {library, size && size <= LARGEST_TABLES ? malloc(size) : NULL, 0};
    if (words.items && peek(library->tables.start, words.items, size))
        words.count = size / sizeof *words.items;
    return words;
}

static bool is_code(const struct words *words, size_t index)
{
    return index < words->count && range_holds(words->library->code, words->items[index]);
}

/* Strings lie in the read-only data before the code. */
static bool is_string(const struct words *words, size_t index)
{
    const struct address_range strings = {words->library->whole.start, words->library->code.start};
    return index < words->count && range_holds(strings, words->items[index]);
}

static bool is_table(const struct words *words, size_t index)
{
    return index < words->count && range_holds(words->library->tables, words->items[index]);
}

bool entry_points_read_name(peek_function *peek, uint64_t address, char name[LONGEST_ENTRY_NAME])
{
    if (!peek(address, name, LONGEST_ENTRY_NAME) || !memchr(name, '\0', LONGEST_ENTRY_NAME))
        return false;
    size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return length > 0 && name[length] == '\0';
}

/* The QCalls are one long array of a name and a function. Returns the words that it takes up. */
static size_t add_qcalls(struct entry_points *points, const struct words *words, size_t first)
{
    size_t end = first;
    while (is_string(words, end) && is_code(words, end + 1))
        end += 2;
    for (size_t i = first; end - first >= 2 * (size_t)FEWEST_QCALLS && i < end; i += 2)
        vector_add(points, (struct entry_point){words->items[i + 1], words->items[i], 0});
    return end - first;
}

/* Each ECFunc has flags, a function, a name, and perhaps a signature. Adds nothing unless the array
 * has that shape up to its end. */
static void add_fcalls_of_class(struct entry_points *points, const struct words *words,
                                uint64_t type, uint64_t array)
{
    size_t before = points->count;
    size_t at = (array - words->library->tables.start) / sizeof *words->items;
    for (size_t count = 0; count < MOST_FCALLS_OF_CLASS && at < words->count; count++) {
        uint64_t flags = words->items[at];
        if (range_holds(words->library->whole, flags))
            break;
        if (flags & FCALL_END_OF_ARRAY)
            return;
        if (!is_string(words, at + 2))
            break;
        if (is_code(words, at + 1))
            vector_add(points,
                       (struct entry_point){words->items[at + 1], words->items[at + 2], type});
        at += flags & FCALL_HAS_SIGNATURE ? 4 : 3;
    }
    points->count = before;
}

/* The FCalls are found through an array of ECClass: a type's name, its namespace and its ECFuncs.
 * Returns the words that it takes up. */
static size_t add_fcalls(struct entry_points *points, const struct words *words, size_t first)
{
    size_t end = first;
    while (is_string(words, end) && is_string(words, end + 1) && is_table(words, end + 2))
        end += 3;
    for (size_t i = first; end - first >= 3 * (size_t)FEWEST_FCALL_CLASSES && i < end; i += 3)
        add_fcalls_of_class(points, words, words->items[i], words->items[i + 2]);
    return end - first;
}

void entry_points_add_calls(struct entry_points *points, peek_function *peek,
                            const struct library_layout *runtime)
{
    struct words words = read_tables(peek, runtime);
    for (size_t i = 0; i < words.count;) {
        size_t size = add_qcalls(points, &words, i);
        if (size == 0)
            size = add_fcalls(points, &words, i);
        i += size ? size : 1;
    }
    free(words.items);
}

/* By the helpers' numbers. */
struct helper_names {
    size_t count;
    uint64_t addresses[MOST_HELPERS];
    bool is_unused[MOST_HELPERS];
};

static bool is_helper_name(peek_function *peek, const struct words *words, size_t index,
                           char name[LONGEST_ENTRY_NAME])
{
    return is_string(words, index) && entry_points_read_name(peek, words->items[index], name) &&
           strncmp(name, HELPER_PREFIX, strlen(HELPER_PREFIX)) == 0;
}

/* The JIT has an array of the names, for its listings. */
static void read_helper_names(peek_function *peek, const struct library_layout *jit,
                              struct helper_names *names)
{
    char name[LONGEST_ENTRY_NAME];
    struct words words = read_tables(peek, jit);
    size_t at = 0;
    while (at < words.count && !is_helper_name(peek, &words, at, name))
        at += FEWEST_HELPERS;
    while (at < words.count && is_helper_name(peek, &words, at, name) &&
           strcmp(name, FIRST_HELPER) != 0)
        at--;
    for (; names->count < MOST_HELPERS && is_helper_name(peek, &words, at, name); at++) {
        names->is_unused[names->count] = strncmp(name, UNUSED_HELPER, strlen(UNUSED_HELPER)) == 0;
        names->addresses[names->count++] = words.items[at];
    }
    free(words.items);
}

/* An entry of hlpFuncTable is empty, a function, or a number that counts from 1 through
 * hlpDynamicFuncTable, for a helper that is chosen at run time. Returns the last such number, or 0
 * if the table does not fit the names. */
static size_t count_dynamic_helpers(const uint64_t *table, const struct helper_names *names,
                                    const struct library_layout *runtime)
{
    size_t count = 0;
    size_t unused = 0;
    for (size_t i = 0; i < names->count; i++) {
        unused += names->is_unused[i];
        if (table[i] == 0)
            continue;
        if (names->is_unused[i] || i == 0)
            return 0;
        if (table[i] == count + 1)
            count++;
        else if (table[i] < runtime->whole.start && table[i] <= UINT32_MAX)
            return 0;
    }
    return unused ? count : 0;
}

void entry_points_add_helpers(struct entry_points *points, peek_function *peek,
                              const struct library_layout *runtime,
                              const struct library_layout *jit, uint64_t dac_table)
{
    struct helper_names names = {0};
    uint64_t dac[DAC_WORDS_SEARCHED];
    uint64_t table[MOST_HELPERS];
    uint64_t dynamic[MOST_HELPERS];
    read_helper_names(peek, jit, &names);
    if (names.count < FEWEST_HELPERS || !peek(dac_table, dac, sizeof dac))
        return;
    /* The addresses of the two tables are neighbours. */
    for (size_t i = 0; i + 1 < DAC_WORDS_SEARCHED; i++) {
        if (!range_holds(runtime->tables, dac[i]) || !range_holds(runtime->whole, dac[i + 1]) ||
            !peek(dac[i], table, names.count * sizeof *table))
            continue;
        size_t count = count_dynamic_helpers(table, &names, runtime);
        if (count == 0 || !peek(dac[i + 1], dynamic, count * sizeof *dynamic))
            continue;
        for (size_t helper = 0; helper < names.count; helper++) {
            uint64_t entry = table[helper];
            uint64_t address = entry >= 1 && entry <= count ? dynamic[entry - 1] : entry;
            if (address)
                vector_add(points, (struct entry_point){address, names.addresses[helper], 0});
        }
        return;
    }
}

/* g_FCDynamicallyAssignedImplementations has the allocator, and then String's constructors, which
 * are managed code. */
static bool is_string_table(const uint64_t *table, const struct library_layout *runtime)
{
    for (size_t i = 1; i <= STRING_CONSTRUCTORS; i++) {
        if (table[i] <= UINT32_MAX || range_holds(runtime->whole, table[i]))
            return false;
    }
    return range_holds(runtime->code, table[0]);
}

void entry_points_add_string_allocator(struct entry_points *points, peek_function *peek,
                                       const struct library_layout *runtime, uint64_t dac_table)
{
    static const char name[LONGEST_ENTRY_NAME] = STRING_ALLOCATOR;
    const struct address_range variables = {runtime->tables.end, runtime->whole.end};
    uint64_t dac[DAC_WORDS_SEARCHED];
    uint64_t table[1 + STRING_CONSTRUCTORS];
    uint64_t allocator = 0;
    size_t found = 0;
    if (!peek(dac_table, dac, sizeof dac))
        return;
    for (size_t i = 0; i < DAC_WORDS_SEARCHED; i++) {
        if (range_holds(variables, dac[i]) && peek(dac[i], table, sizeof table) &&
            is_string_table(table, runtime)) {
            allocator = table[0];
            found++;
        }
    }
    if (found == 1)
        vector_add(points, (struct entry_point){allocator, (uintptr_t)name, 0});
}
