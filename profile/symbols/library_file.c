#include "profile/symbols/library_file.h"

#include "base/process.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum { COMPARED_BYTES = 1024 };

struct contents {
    char build_id[2 * LONGEST_BUILD_ID + 1];
    bool has_full_table;
    struct text link; /* the name of its debug file */
};

/* The file is read and not mapped, so that it cannot fault if it is truncated meanwhile. Adds the
 * file's symbols, unless `symbols` is NULL. The caller frees the link. */
static struct contents read_file(int file, struct symbols *symbols)
{
    struct contents contents = {0};
    size_t section_names;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    bool has_sections = elf && elf_getshdrstrndx(elf, &section_names) == 0;
    for (Elf_Scn *section = NULL; has_sections && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(elf, section_names, header.sh_name);
        bool is_table = symbols && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM);
        bool is_link = name && strcmp(name, ".gnu_debuglink") == 0;
        Elf_Data *data =
            is_table || is_link || header.sh_type == SHT_NOTE ? elf_getdata(section, NULL) : NULL;
        GElf_Sym entry;
        contents.has_full_table |= header.sh_type == SHT_SYMTAB;
        if (!data || !data->d_buf)
            continue;
        if (header.sh_type == SHT_NOTE)
            build_id_from_notes(data->d_buf, data->d_size, contents.build_id);
        else if (is_link)
            text_add_bytes(&contents.link, data->d_buf, strnlen(data->d_buf, data->d_size));
        for (int i = 0; is_table && gelf_getsym(data, i, &entry); i++)
            symbols_add(symbols, &entry, elf_strptr(elf, header.sh_link, entry.st_name));
    }
    elf_end(elf);
    return contents;
}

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
static int open_matching(const char *path, const struct library *library, bool is_debug_file,
                         bool *has_full_table)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return -1;
    struct contents contents = read_file(file, NULL);
    text_free(&contents.link);
    *has_full_table = contents.has_full_table;
    if (strcmp(contents.build_id, library->build_id) == 0 &&
        (*library->build_id || is_debug_file || starts_alike(file, library)))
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
    int file = open_matching(text_string(&library->path), library, false, has_full_table);
    text_format(&mapped, "/proc/self/map_files/%" PRIx64 "-%" PRIx64, library->start,
                (library->first_file_end + ~page_mask) & page_mask);
    if (file < 0 && !library->is_unloaded)
        file = open_matching(library->is_program ? PROC_FILE("exe") : text_string(&mapped), library,
                             false, has_full_table);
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

/* Looks for a separate debug file in the places where debuggers do. */
static void add_debug_files(struct symbols *symbols, const struct library *library,
                            const char *link)
{
    const char *path = text_string(&library->path);
    int directory = (int)(path_leaf(path) - path);
    struct text paths[4] = {0};
    if (*link) {
        text_format(&paths[0], "%.*s%s", directory, path, link);
        text_format(&paths[1], "%.*s.debug/%s", directory, path, link);
        text_format(&paths[2], DEBUG_ROOT "%.*s%s", directory, path, link);
    }
    if (*library->build_id)
        text_format(&paths[3], DEBUG_ROOT "/.build-id/%.2s/%s.debug", library->build_id,
                    library->build_id + 2);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        bool has_full_table;
        int file = open_matching(text_string(&paths[i]), library, true, &has_full_table);
        if (file >= 0) {
            struct contents contents = read_file(file, symbols);
            text_free(&contents.link);
            close(file);
        }
        text_free(&paths[i]);
    }
}

struct symbols *library_file_read_symbols(struct library *library)
{
    struct symbols *symbols = symbols_new();
    struct contents contents = {0};
    bool has_full_table;
    if (!symbols)
        return NULL;
    int file = held_file_descriptor(&library->file);
    library->file.is_held = false;
    if (file < 0)
        file = open_own_file(library, &has_full_table);
    if (file >= 0) {
        contents = read_file(file, symbols);
        close(file);
    } else if (library->dynamic && !library->is_unloaded) {
        symbols_add_loaded(symbols, peek_process, library->dynamic, library->bias);
    }
    add_debug_files(symbols, library, text_string(&contents.link));
    text_free(&contents.link);
    symbols_sort(symbols);
    return symbols;
}
