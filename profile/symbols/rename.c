#include "profile/symbols/rename.h"

#include "profile/symbols/native.h"
#include "profile/symbols/symbol_files.h"

#include <string.h>
#include <unistd.h>

enum { LARGEST_PAGE = 64 << 10 };

/* The symbols of one library, which may have a mapping in each of many processes. */
struct source {
    struct symbols *symbols;
    Elf64_Phdr code; /* its executable segment */
};

struct sources {
    const char *directory;
    struct intern_table numbers; /* a key is a mapping's file and build id */
    struct VECTOR(struct source) all;
};

/* The new id of each location, indexed like the catalog's. */
struct replacements VECTOR(uint32_t);

/* Returns false unless the file has exactly one executable segment. */
static bool read_code_segment(int file, Elf64_Phdr *code)
{
    Elf64_Ehdr header;
    unsigned found = 0;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
            sizeof segment)
            return false;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
            *code = segment;
            found++;
        }
    }
    return found == 1;
}

static void read_source(struct source *source, int file)
{
    if (read_code_segment(file, &source->code))
        symbol_files_add_and_close(source->symbols, file);
    else if (file >= 0)
        close(file);
}

/* The library's own file says which debug file belongs to it. */
static void read_without_id(struct source *source, const char *path, const char *directory)
{
    struct text copy = {0};
    text_format(&copy, "%s/%s", directory, path_leaf(path));
    int file = *directory ? symbol_files_open(text_string(&copy)) : -1;
    text_free(&copy);
    if (file < 0)
        file = symbol_files_open(path);
    if (file < 0)
        return;
    struct elf_contents contents = symbol_files_read(file, NULL);
    const struct debug_file_search search = {path, contents.build_id, text_string(&contents.link),
                                             directory};
    symbol_files_add_and_close(source->symbols, symbol_files_open_debug_file(&search));
    read_source(source, file);
    text_free(&contents.link);
}

/* Converts an address in a process to one in the library's file. Returns false if the mapping
 * cannot be one of this file. */
static bool address_in_file(const Elf64_Phdr *code, const struct mapping *mapping,
                            uint64_t *address)
{
    uint64_t size = mapping->end - mapping->start;
    uint64_t into_mapping = *address - mapping->start;
    if (into_mapping >= size)
        return false;
    if (code->p_filesz == code->p_memsz) {
        uint64_t into_segment = mapping->file_offset + into_mapping - code->p_offset;
        *address = code->p_vaddr + into_segment;
        return into_segment < code->p_filesz;
    }
    /* A debug file keeps a segment's address but not its offset. The two are equal modulo the
     * alignment, which is enough if the mapping is the whole segment, rounded to pages or not. */
    uint64_t rounding = code->p_align ? (code->p_vaddr - mapping->file_offset) % code->p_align : 0;
    *address = code->p_vaddr - rounding + into_mapping;
    return size - rounding - code->p_memsz < LARGEST_PAGE;
}

static const struct mapping *mapping_of(const struct catalog *catalog, uint32_t location)
{
    uint32_t id = ((const struct location *)catalog->locations.entries[location - 1].key)->mapping;
    return id ? catalog->mappings.entries[id - 1].key : NULL;
}

static bool lacks_name(const struct catalog *catalog, uint32_t location)
{
    const struct mapping *mapping = mapping_of(catalog, location);
    if (!mapping)
        return false;
    const struct frame_description frame = catalog_describe(catalog, location);
    const char *leaf = path_leaf(catalog_text(catalog, mapping->file));
    return *leaf && strncmp(frame.name, leaf, strlen(leaf)) == 0 &&
           strncmp(frame.name + strlen(leaf), "+0x", strlen("+0x")) == 0;
}

/* Returns the id of the named location, the same id if there is no name, or 0 for no memory. */
static uint32_t rename_location(struct catalog *catalog, const struct source *source,
                                uint32_t location)
{
    struct frame_description frame = catalog_describe(catalog, location);
    uint64_t address = frame.address;
    const char *symbol = address_in_file(&source->code, mapping_of(catalog, location), &address)
                             ? symbols_find(source->symbols, address)
                             : NULL;
    if (!symbol)
        return location;
    char *demangled = native_demangle(symbol);
    uint32_t renamed = catalog_location(catalog, frame.address, frame.mapping,
                                        demangled ? demangled : symbol, demangled ? symbol : "");
    free(demangled);
    return renamed;
}

/* Returns a mapping's source, and reads it if it is new. Returns NULL if there is no memory. */
static const struct source *source_of(struct sources *sources, const struct catalog *catalog,
                                      const struct mapping *mapping)
{
    const uint32_t key[] = {mapping->file, mapping->build_id};
    int32_t number = intern(&sources->numbers, key, sizeof key);
    if (number == INTERN_FAILED)
        return NULL;
    if ((size_t)number < sources->all.count)
        return &sources->all.items[number];
    if (!vector_add(&sources->all, (struct source){.symbols = symbols_new()}))
        return NULL;
    struct source *source = &sources->all.items[number];
    const struct debug_file_search search = {catalog_text(catalog, mapping->file),
                                             catalog_text(catalog, mapping->build_id), "",
                                             sources->directory};
    if (!source->symbols)
        return NULL;
    if (*search.build_id)
        read_source(source, symbol_files_open_debug_file(&search));
    else
        read_without_id(source, search.path, search.directory);
    symbols_sort(source->symbols);
    return source;
}

static void free_sources(struct sources *sources)
{
    for (size_t i = 0; sources->all.items && i < sources->all.count; i++)
        symbols_free(sources->all.items[i].symbols);
    vector_free(&sources->all);
    intern_free(&sources->numbers);
}

static void replace_locations(void *argument, struct stack *stack, struct text *storage)
{
    const struct replacements *replacements = argument;
    for (size_t i = 0; i < stack->depth; i++)
        text_add_bytes(storage, &replacements->items[stack->locations[i] - 1], sizeof(uint32_t));
    stack->locations = (const uint32_t *)(const void *)storage->bytes;
}

bool rename_native_frames(struct profile *profile, const char *directory, size_t *named)
{
    struct catalog *catalog = profile->catalog;
    struct sources sources = {.directory = directory ? directory : ""};
    struct replacements replacements = {0};
    struct profile copy = {0};
    size_t count = 0;
    bool is_whole = true;
    for (uint32_t old = 1, last = catalog->locations.count; is_whole && old <= last; old++) {
        uint32_t location = old;
        if (lacks_name(catalog, old)) {
            const struct source *source = source_of(&sources, catalog, mapping_of(catalog, old));
            location = source ? rename_location(catalog, source, old) : 0;
        }
        count += location != old;
        is_whole = location && vector_add(&replacements, location);
    }
    free_sources(&sources);
    is_whole =
        is_whole && (count == 0 || profile_copy(&copy, profile, replace_locations, &replacements));
    vector_free(&replacements);
    if (!is_whole || count == 0) {
        profile_clear(&copy);
        return is_whole;
    }
    profile_clear(profile);
    *profile = copy;
    *named += count;
    return true;
}
