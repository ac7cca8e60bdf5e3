#include "profile/symbols/libraries.h"

#include "base/process.h"
#include "profile/symbols/library_file.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* For list_object. */
struct listing {
    struct libraries *known;
    struct library_list found;
};

static void free_library(struct library *library)
{
    held_file_close(&library->file);
    symbols_free(library->symbols);
    vector_free(&library->starts);
    text_free(&library->path);
    free(library);
}

static void add_or_free(struct library_list *list, struct library *library)
{
    if (!vector_add(list, library))
        free_library(library);
}

static void describe_segment(struct library *library, const Elf64_Phdr *header)
{
    uint64_t start = library->bias + header->p_vaddr;
    if (header->p_type == PT_NOTE)
        build_id_from_notes((const uint8_t *)start, header->p_filesz, library->build_id);
    if (header->p_type == PT_DYNAMIC)
        library->dynamic = start;
    if (header->p_type != PT_LOAD)
        return;
    if (!library->end) {
        library->start = start - header->p_offset;
        library->first_file_end = start + header->p_filesz;
    }
    library->end = start + header->p_memsz;
    if (header->p_flags & PF_X && !library->code_end) {
        library->code_start = start;
        library->code_offset = header->p_offset;
    }
    if (header->p_flags & PF_X)
        library->code_end = library->end;
}

static void describe_path(struct library *library, const char *loaders_name)
{
    char program[PATH_MAX] = "";
    if (library->start == getauxval(AT_SYSINFO_EHDR))
        loaders_name = "[vdso]";
    else if (library->is_program && readlink(PROC_FILE("exe"), program, sizeof program - 1) > 0)
        loaders_name = program;
    char *note = strstr(program, " (deleted)");
    if (note)
        *note = '\0';
    text_add(&library->path, loaders_name ? loaders_name : "");
}

static int list_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct listing *listing = argument;
    struct libraries *libraries = listing->known;
    struct library_list *list = &listing->found;
    const struct loader_counts current = {object->dlpi_adds, object->dlpi_subs};
    bool is_first = list->count == 0;
    (void)size;
    if (is_first && libraries->loaded.count > 0 &&
        memcmp(&current, &libraries->counts, sizeof libraries->counts) == 0)
        return 1;
    libraries->counts = current;
    struct library *library = calloc(1, sizeof *library);
    list->failed |= !library;
    if (!library)
        return 1;
    library->bias = object->dlpi_addr;
    library->is_program = is_first;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        describe_segment(library, &object->dlpi_phdr[i]);
    describe_path(library, object->dlpi_name);
    add_or_free(list, library);
    return list->failed;
}

static int by_address(const void *left, const void *right)
{
    const struct library *a = *(struct library *const *)left;
    const struct library *b = *(struct library *const *)right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool is_same(const struct library *a, const struct library *b)
{
    return a->start == b->start && a->end == b->end && strcmp(a->build_id, b->build_id) == 0 &&
           (a->is_program || strcmp(text_string(&a->path), text_string(&b->path)) == 0);
}

static void free_list(struct library_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_library(list->items[i]);
    vector_free(list);
}

/* Puts the libraries that are known already in place of their new descriptions, and moves the other
 * known ones to `unloaded`. Returns how many those are. */
static size_t carry_over(struct libraries *libraries, const struct library_list *list)
{
    struct library **fresh = list->items;
    size_t gone = 0;
    for (size_t old = 0, i = 0; old < libraries->loaded.count; old++) {
        struct library *known = libraries->loaded.items[old];
        while (i < list->count && fresh[i]->start < known->start)
            i++;
        if (i < list->count && is_same(fresh[i], known)) {
            free_library(fresh[i]);
            fresh[i] = known;
        } else {
            known->is_unloaded = true;
            add_or_free(&libraries->unloaded, known);
            gone++;
        }
    }
    return gone;
}

void libraries_update(struct libraries *libraries)
{
    uint64_t unloads_before = libraries->counts.unloads;
    struct listing listing = {libraries, {0}};
    dl_iterate_phdr(list_object, &listing);
    struct library_list list = listing.found;
    if (list.failed)
        libraries->counts.loads = 0; /* so that the next call tries again */
    if (list.failed || list.count == 0) {
        free_list(&list);
        return;
    }
    vector_sort(&list, by_address);
    bool has_missed_one =
        carry_over(libraries, &list) < libraries->counts.unloads - unloads_before &&
        libraries->loaded.count > 0;
    vector_free(&libraries->loaded);
    libraries->loaded = list;
    for (size_t i = 0; i < libraries->loaded.count; i++) {
        struct library *library = libraries->loaded.items[i];
        if (library->serial)
            continue;
        library->serial = ++libraries->last_serial;
        library->is_doubtful = has_missed_one;
        library->symbol_directory = text_string(&libraries->symbol_directory);
        library_file_keep(library, libraries->kept_files);
    }
}

void libraries_forget_unloaded(struct libraries *libraries)
{
    free_list(&libraries->unloaded);
    for (size_t i = 0; i < libraries->loaded.count; i++)
        libraries->loaded.items[i]->is_doubtful = false;
}

void libraries_free(struct libraries *libraries)
{
    free_list(&libraries->unloaded);
    free_list(&libraries->loaded);
    text_free(&libraries->symbol_directory);
}

static int compare_with_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct library *library = *(struct library *const *)item;
    return (address >= library->end) - (address < library->start);
}

struct library *libraries_find(struct libraries *libraries, uint64_t address, bool *is_ambiguous)
{
    struct library **item = vector_search(&libraries->loaded, &address, compare_with_address);
    struct library *found = item ? *item : NULL;
    *is_ambiguous = found && found->is_doubtful;
    for (size_t i = 0; i < libraries->unloaded.count; i++) {
        if (compare_with_address(&address, &libraries->unloaded.items[i]) != 0)
            continue;
        *is_ambiguous |= found != NULL;
        found = libraries->unloaded.items[i];
    }
    return *is_ambiguous ? NULL : found;
}

const struct symbols *library_symbols(struct library *library)
{
    if (!library->symbols)
        library->symbols = library_file_read_symbols(library);
    return library->symbols;
}
