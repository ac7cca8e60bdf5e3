#include "profile/symbols/symbol_files.h"

#include "base/files.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* The file is read and not mapped, so that it cannot fault if it is truncated meanwhile. */
struct elf_contents symbol_files_read(int file, struct symbols *symbols)
{
    struct elf_contents contents = {0};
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
        contents.has_line_table |=
            name && (strcmp(name, ".debug_line") == 0 || strcmp(name, ".zdebug_line") == 0);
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

int symbol_files_open(const char *path)
{
    return file_check_regular(path) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

/* Returns -1 unless the file has a full table of symbols, for this build. */
static int open_if_matching(const char *path, const char *build_id)
{
    int file = symbol_files_open(path);
    if (file < 0)
        return -1;
    struct elf_contents contents = symbol_files_read(file, NULL);
    text_free(&contents.link);
    if (contents.has_full_table && strcmp(contents.build_id, build_id) == 0)
        return file;
    close(file);
    return -1;
}

/* Each path ends with a zero byte. */
#define ADD_PATH(paths, format, ...) text_format(paths, format "%c", __VA_ARGS__, 0)

/* dotnet-symbol's output is flat, and its cache has the layout of Microsoft's symbol server. The
 * other two layouts are GDB's and that of debuginfod's cache. */
static void add_paths_in(struct text *paths, const char *directory, const char *leaf,
                         const char *id)
{
    ADD_PATH(paths, "%s/%s.dbg", directory, leaf);
    ADD_PATH(paths, "%s/%s.debug", directory, leaf);
    ADD_PATH(paths, "%s/%s", directory, leaf);
    ADD_PATH(paths, "%s/_.debug/elf-buildid-sym-%s/_.debug", directory, id);
    ADD_PATH(paths, "%s/.build-id/%.2s/%s.debug", directory, id, id + 2);
    ADD_PATH(paths, "%s/%s/debuginfo", directory, id);
}

int symbol_files_open_debug_file(const struct debug_file_search *search)
{
    const char *path = search->path;
    const char *id = search->build_id;
    int directory = (int)(path_leaf(path) - path);
    struct text paths = {0};
    /* A build id is a whole number of bytes, and one from a profile may be anything. */
    bool has_id = strlen(id) >= 2 && id[strspn(id, "0123456789abcdef")] == '\0';
    if (has_id && *search->directory)
        add_paths_in(&paths, search->directory, path_leaf(path), id);
    if (*search->link) {
        ADD_PATH(&paths, "%.*s%s", directory, path, search->link);
        ADD_PATH(&paths, "%.*s.debug/%s", directory, path, search->link);
        ADD_PATH(&paths, DEBUG_ROOT "%.*s%s", directory, path, search->link);
    }
    if (has_id) {
        ADD_PATH(&paths, "%s.dbg", path);
        ADD_PATH(&paths, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
    }
    int file = -1;
    for (size_t at = 0; file < 0 && !paths.failed && at < paths.length;
         at += strlen(paths.bytes + at) + 1)
        file = open_if_matching(paths.bytes + at, id);
    text_free(&paths);
    return file;
}

void symbol_files_add_and_close(struct symbols *symbols, int file)
{
    if (file < 0)
        return;
    struct elf_contents contents = symbol_files_read(file, symbols);
    text_free(&contents.link);
    close(file);
}
