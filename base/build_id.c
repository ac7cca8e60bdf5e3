#include "base/build_id.h"

#include <string.h>

void build_id_from_notes(const uint8_t *notes, size_t size, char hex[2 * LONGEST_BUILD_ID + 1])
{
    static const char digits[] = "0123456789abcdef";
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t id = build_id_parse_note(&note, &at);
        if (!id || note.n_descsz > LONGEST_BUILD_ID || id + note.n_descsz > size)
            continue;
        char *digit = hex;
        for (size_t i = 0; i < note.n_descsz; i++) {
            *digit++ = digits[notes[id + i] >> 4];
            *digit++ = digits[notes[id + i] & 0xf];
        }
        *digit = '\0';
    }
}
