#include "cli/dotnet/platform.h"

#include "base/files.h"

#include <elf.h>
#include <unistd.h>

#define MUSL_LOADER(architecture) "/lib/ld-musl-" architecture ".so.1"

const char *architecture_name(enum architecture architecture)
{
    static const char *const names[] = {"unknown", "aarch64", "x86_64", "another architecture"};
    return names[architecture];
}

const char *libc_name(enum libc libc)
{
    static const char *const names[] = {"unknown", "gnu", "musl"};
    return names[libc];
}

/* Like a loader, this file reads only program headers, since a packed image may have no
 * sections. */
static bool read_segment(struct span file, size_t number, Elf64_Phdr *segment)
{
    uint64_t table = span_number(file, offsetof(Elf64_Ehdr, e_phoff), sizeof(Elf64_Off));
    struct span entry = span_part(file, table + number * sizeof *segment, sizeof *segment);
    if (number >= span_u16(file, offsetof(Elf64_Ehdr, e_phnum)) || entry.size == 0)
        return false;
    memcpy(segment, entry.bytes, sizeof *segment);
    return true;
}

static struct span segment_of_type(struct span file, uint32_t type)
{
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == type)
            return span_part(file, segment.p_offset, segment.p_filesz);
    }
    return (struct span){0};
}

static struct span loaded_at(struct span file, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return span_from(file, segment.p_offset + (address - segment.p_vaddr));
    }
    return (struct span){0};
}

static enum libc libc_of_name(const char *name)
{
    if (strstr(name, "ld-musl-") || strstr(name, "libc.musl-") || strcmp(name, "libc.so") == 0)
        return LIBC_MUSL;
    return strstr(name, "ld-linux") || strcmp(name, "libc.so.6") == 0 ? LIBC_GNU : LIBC_UNKNOWN;
}

/* Finds the next dynamic entry with a tag, and moves past it. */
static bool next_dynamic(struct span *entries, uint64_t tag, uint64_t *value)
{
    while (entries->size > 0) {
        uint64_t found = span_number(*entries, offsetof(Elf64_Dyn, d_tag), sizeof found);
        *value = span_number(*entries, offsetof(Elf64_Dyn, d_un), sizeof *value);
        *entries = span_from(*entries, sizeof(Elf64_Dyn));
        if (found == tag)
            return true;
    }
    return false;
}

static struct span dynamic_strings(struct span file)
{
    struct span entries = segment_of_type(file, PT_DYNAMIC);
    struct span search = entries;
    uint64_t address;
    uint64_t size;
    if (!next_dynamic(&search, DT_STRTAB, &address) || !next_dynamic(&entries, DT_STRSZ, &size))
        return (struct span){0};
    return span_part(loaded_at(file, address), 0, size);
}

/* The loader itself can be run as a program. It has no interpreter, but it exports dlopen or
 * has a library's name. */
bool elf_is_static(struct span file)
{
    struct span entries = segment_of_type(file, PT_DYNAMIC);
    uint64_t name;
    return segment_of_type(file, PT_INTERP).size == 0 &&
           !next_dynamic(&entries, DT_SONAME, &name) && !elf_has_dynamic_name(file, "dlopen");
}

bool elf_has_dynamic_name(struct span file, const char *name)
{
    struct span strings = dynamic_strings(file);
    return strings.size > 0 && memmem(strings.bytes, strings.size, name, strlen(name) + 1);
}

static enum libc libc_of(struct span file)
{
    enum libc libc = libc_of_name(span_string(segment_of_type(file, PT_INTERP), 0));
    struct span entries = segment_of_type(file, PT_DYNAMIC);
    struct span strings = dynamic_strings(file);
    uint64_t value;
    while (libc == LIBC_UNKNOWN && next_dynamic(&entries, DT_NEEDED, &value))
        libc = libc_of_name(span_string(strings, value));
    return libc;
}

struct platform platform_of_elf(struct span file)
{
    if (file.size < sizeof(Elf64_Ehdr) || memcmp(file.bytes, ELFMAG, SELFMAG) != 0)
        return (struct platform){0};
    unsigned machine = span_u16(file, offsetof(Elf64_Ehdr, e_machine));
    if (file.bytes[EI_CLASS] != ELFCLASS64 || (machine != EM_AARCH64 && machine != EM_X86_64))
        return (struct platform){ARCHITECTURE_OTHER, LIBC_UNKNOWN};
    return (struct platform){machine == EM_AARCH64 ? ARCHITECTURE_ARM64 : ARCHITECTURE_X64,
                             libc_of(file)};
}

struct platform platform_of_file(const char *path)
{
    struct text file = {0};
    (void)file_read_regular(path, &file);
    struct platform platform = platform_of_elf(span_of(&file));
    text_free(&file);
    return platform;
}

/* The shell is checked first, since Debian may have musl's loader installed beside glibc. A
 * chiseled container image has no shell. */
static enum libc libc_of_machine(void)
{
    enum libc libc = platform_of_file("/bin/sh").libc;
    if (libc != LIBC_UNKNOWN)
        return libc;
    bool has_musl =
        access(MUSL_LOADER("aarch64"), F_OK) == 0 || access(MUSL_LOADER("x86_64"), F_OK) == 0;
    return has_musl ? LIBC_MUSL : LIBC_GNU;
}

struct platform platform_of_program(const char *path)
{
    struct platform platform = platform_of_file(path);
    if (platform.architecture == ARCHITECTURE_UNKNOWN)
        platform.architecture = OWN_ARCHITECTURE;
    if (platform.libc == LIBC_UNKNOWN)
        platform.libc = libc_of_machine();
    return platform;
}

bool platforms_agree(struct platform one, struct platform other)
{
    return (!one.architecture || !other.architecture || one.architecture == other.architecture) &&
           (!one.libc || !other.libc || one.libc == other.libc);
}
