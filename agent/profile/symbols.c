#include "profile/symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEBUG_ROOT "/usr/lib/debug"

struct symbol {
    uint64_t start;
    uint64_t size;
    size_t name;    /* an offset into names */
    size_t demerit; /* among aliases, the lowest is shown */
};

struct symbols {
    struct text entries; /* of struct symbol */
    struct text names;
};

static void add_table(struct symbols *symbols, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, strings, entry.st_name);
        unsigned type = GELF_ST_TYPE(entry.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF ||
            entry.st_size == 0 || !name || !*name)
            continue;
        const struct symbol symbol = {entry.st_value, entry.st_size, symbols->names.length,
                                      strspn(name, "_") * PATH_MAX + strlen(name)};
        text_add_bytes(&symbols->names, name, strlen(name) + 1);
        if (!symbols->names.failed)
            text_add_bytes(&symbols->entries, &symbol, sizeof symbol);
    }
}

static bool is_same_build(Elf *elf, const struct object *object)
{
    char build_id[sizeof object->build_id] = "";
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE
                                   ? elf_getdata(section, NULL)
                                   : NULL;
        if (data && data->d_buf)
            build_id_from_notes(data->d_buf, data->d_size, build_id);
    }
    return strcmp(build_id, object->build_id) == 0;
}

/* Also sets link to the name of the debug file, if the file gives one. */
static void add_elf(struct symbols *symbols, Elf *elf, const struct object *object,
                    struct text *link)
{
    size_t section_names;
    if (!elf || elf_getshdrstrndx(elf, &section_names) != 0 || !is_same_build(elf, object))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(elf, section_names, header.sh_name);
        bool is_table = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM;
        bool is_link = link && name && strcmp(name, ".gnu_debuglink") == 0;
        Elf_Data *data = is_table || is_link ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && is_table)
            add_table(symbols, elf, data, header.sh_link);
        else if (data && data->d_buf)
            text_add_bytes(link, data->d_buf, strnlen(data->d_buf, data->d_size));
    }
}

/* Read, not mapped: a file that is cut short meanwhile must not fault. */
static void add_file(struct symbols *symbols, const char *path, const struct object *object,
                     struct text *link)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    add_elf(symbols, elf, object, link);
    elf_end(elf);
    close(file);
}

/* The places where debuggers look. */
static void add_debug_files(struct symbols *symbols, const struct object *object, const char *link)
{
    int folder = (int)(path_leaf(object->path) - object->path);
    struct text paths[4] = {0};
    if (*link) {
        text_format(&paths[0], "%.*s%s", folder, object->path, link);
        text_format(&paths[1], "%.*s.debug/%s", folder, object->path, link);
        text_format(&paths[2], DEBUG_ROOT "%.*s%s", folder, object->path, link);
    }
    if (*object->build_id)
        text_format(&paths[3], DEBUG_ROOT "/.build-id/%.2s/%s.debug", object->build_id,
                    object->build_id + 2);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (paths[i].length > 0)
            add_file(symbols, text_string(&paths[i]), object, NULL);
        text_free(&paths[i]);
    }
}

/* Of those with one start, the best comes last. */
static int compare(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->demerit < b->demerit) - (a->demerit > b->demerit);
}

static void add_vdso(struct symbols *symbols, const struct object *object)
{
    const Elf64_Ehdr *header = object->image;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct text copy = {0};
    text_add_bytes(&copy, header, size);
    Elf *elf = copy.failed ? NULL : elf_memory(copy.bytes, size);
    add_elf(symbols, elf, object, NULL);
    elf_end(elf);
    text_free(&copy);
}

struct symbols *symbols_load(const struct object *object)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    struct text link = {0};
    if (!symbols)
        return NULL;
    elf_version(EV_CURRENT);
    if (object->image)
        add_vdso(symbols, object);
    else
        add_file(symbols, object->path, object, &link);
    add_debug_files(symbols, object, text_string(&link));
    text_free(&link);
    if (symbols->entries.length > 0)
        qsort(symbols->entries.bytes, symbols->entries.length / sizeof(struct symbol),
              sizeof(struct symbol), compare);
    return symbols;
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
    if (!symbols)
        return NULL;
    const struct symbol *entries = (const void *)symbols->entries.bytes;
    size_t low = 0;
    size_t high = symbols->entries.length / sizeof *entries;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address - entries[low - 1].start >= entries[low - 1].size)
        return NULL;
    return symbols->names.bytes + entries[low - 1].name;
}
