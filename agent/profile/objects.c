#include "profile/objects.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct search {
    uint64_t address;
    struct object *object;
    bool is_program; /* it is listed first */
};

static size_t padded(uint32_t size)
{
    return ((size_t)size + sizeof size - 1) & -sizeof size;
}

void build_id_from_notes(const uint8_t *notes, size_t size, char hex[2 * LONGEST_BUILD_ID + 1])
{
    static const char digits[] = "0123456789abcdef";
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size; at += padded(note.n_descsz)) {
        memcpy(&note, notes + at, sizeof note);
        at += sizeof note + padded(note.n_namesz);
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof "GNU" ||
            note.n_descsz > LONGEST_BUILD_ID || at + note.n_descsz > size)
            continue;
        char *digit = hex;
        for (size_t i = 0; i < note.n_descsz; i++) {
            *digit++ = digits[notes[at + i] >> 4];
            *digit++ = digits[notes[at + i] & 0xf];
        }
        *digit = '\0';
    }
}

static void set_path(struct object *object, const struct dl_phdr_info *info, bool is_program)
{
    uint64_t vdso = getauxval(AT_SYSINFO_EHDR);
    const char *path = info->dlpi_name ? info->dlpi_name : "";
    if (vdso && vdso == object->start - object->file_offset) {
        object->image = (const void *)(uintptr_t)vdso;
        path = "[vdso]";
    } else if (is_program && readlink("/proc/self/exe", object->path, PATH_MAX - 1) > 0) {
        return;
    }
    memcpy(object->path, path, strnlen(path, sizeof object->path - 1));
}

static int examine(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;
    struct object *object = search->object;
    bool is_program = search->is_program;
    (void)size;
    search->is_program = false;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        uint64_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && search->address - start < header->p_memsz) {
            object->bias = info->dlpi_addr;
            object->start = start;
            object->end = start + header->p_memsz;
            object->file_offset = header->p_offset;
        }
    }
    if (!object->end)
        return 0;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        if (header->p_type == PT_NOTE)
            build_id_from_notes((const uint8_t *)(info->dlpi_addr + header->p_vaddr),
                                header->p_filesz, object->build_id);
    }
    set_path(object, info, is_program);
    return 1;
}

bool object_find(uint64_t address, struct object *object)
{
    struct search search = {address, object, true};
    *object = (struct object){0};
    return dl_iterate_phdr(examine, &search) != 0;
}
