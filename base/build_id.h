/* Finds the GNU build id among ELF notes. The layout of a note is in the System V ABI, under "Note
 * Section". The inline part is signal-safe, and the library uses it too. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

enum { LONGEST_BUILD_ID = 64 }; /* bytes */

/* Parses the note at position *at, whose header the caller has read, and advances *at to the next
 * note. Returns the position of the note's n_descsz bytes if they are a build id, or else 0. */
static inline uint64_t build_id_parse_note(const Elf64_Nhdr *note, uint64_t *at)
{
    const uint64_t padding = sizeof(Elf64_Word) - 1;
    uint64_t content = *at + sizeof *note + ((note->n_namesz + padding) & ~padding);
    *at = content + ((note->n_descsz + padding) & ~padding);
    return note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" ? content : 0;
}

/* Writes the build id in hexadecimal. Leaves hex unchanged if the notes have none. */
void build_id_from_notes(const uint8_t *notes, size_t size, char hex[2 * LONGEST_BUILD_ID + 1]);
