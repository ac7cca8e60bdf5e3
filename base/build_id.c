#include "base/build_id.h"

#include <elf.h>
#include <string.h>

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
