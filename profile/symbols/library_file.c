#include "profile/symbols/library_file.h"

#include "base/process.h"
#include "profile/symbols/symbol_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum { COMPARED_BYTES = 1024 };

/* A library with no build id is recognised by its first bytes, which hold its layout and mostly its
 * exports too. */
static bool starts_alike(int file, const struct library *library)
{
    char stored[COMPARED_BYTES];
    char loaded[COMPARED_BYTES];
    uint64_t mapped = library->first_file_end - library->start;
    ssize_t size = pread(file, stored, mapped < sizeof stored ? mapped : sizeof stored, 0);
    return size > 0 && peek_process(library->start, loaded, (size_t)size) &&
           memcmp(stored, loaded, (size_t)size) == 0;
}

/* Returns -1 unless the file is of the library's build. */
static int open_matching(const char *path, const struct library *library, bool *has_full_table)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -1;
    struct elf_contents contents = symbol_files_read(file, NULL);
    text_free(&contents.link);
    *has_full_table = contents.has_full_table;
    if (strcmp(contents.build_id, library->build_id) == 0 &&
        (*library->build_id || starts_alike(file, library)))
        return file;
    close(file);
    return -1;
}

/* If the file has been deleted or replaced, /proc still has it, though for a library only root may
 * open it there. */
static int open_own_file(const struct library *library, bool *has_full_table)
{
    uint64_t page_mask = -(uint64_t)sysconf(_SC_PAGESIZE);
    struct text mapped = {0};
    int file = open_matching(text_string(&library->path), library, has_full_table);
    text_format(&mapped, "/proc/self/map_files/%" PRIx64 "-%" PRIx64, library->start,
                (library->first_file_end + ~page_mask) & page_mask);
    if (file < 0 && !library->is_unloaded)
        file = open_matching(library->is_program ? PROC_FILE("exe") : text_string(&mapped), library,
                             has_full_table);
    text_free(&mapped);
    return file;
}

void library_file_keep(struct library *library, struct held_file kept[MOST_KEPT_FILES])
{
    bool has_full_table = false;
    bool is_own = (uintptr_t)library_file_keep - library->start < library->end - library->start;
    int file = is_own || library->is_program ? -1 : open_own_file(library, &has_full_table);
    for (size_t i = 0; file >= 0 && has_full_table && i < MOST_KEPT_FILES; i++) {
        if (held_file_descriptor(&kept[i]) < 0 || kept[i].descriptor == file) {
            library->file = kept[i] = held_file_of(file);
            return;
        }
    }
    if (file >= 0)
        close(file);
}

struct symbols *library_file_read_symbols(struct library *library)
{
    struct symbols *symbols = symbols_new();
    struct elf_contents contents = {0};
    bool has_full_table;
    if (!symbols)
        return NULL;
    int file = held_file_descriptor(&library->file);
    library->file.is_held = false;
    if (file < 0)
        file = open_own_file(library, &has_full_table);
    if (file >= 0) {
        contents = symbol_files_read(file, symbols);
        close(file);
    } else if (library->dynamic && !library->is_unloaded) {
        symbols_add_loaded(symbols, peek_process, library->dynamic, library->bias);
    }
    library->has_line_table = contents.has_line_table;
    const struct debug_file_search search = {
        text_string(&library->path), library->build_id, text_string(&contents.link),
        library->symbol_directory ? library->symbol_directory : ""};
    symbol_files_add_and_close(symbols, symbol_files_open_debug_file(&search));
    text_free(&contents.link);
    symbols_sort(symbols);
    return symbols;
}
