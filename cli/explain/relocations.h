/* Applies just enough of an object file's relocations to read its code and unwind data. Each
 * allocated section is given its offset in the file as its address. The relocation types are those
 * of the x86-64 psABI and of "ELF for the Arm 64-bit Architecture". */
#pragma once

#include "base/span.h"

#include <gelf.h>

/* Returns a symbol's address, or 0 if the file does not define it. */
uint64_t relocated_address(Elf *elf, const GElf_Sym *symbol);

/* Applies the section's relocations that give an address in unwind data or the target of a branch.
 * `bytes` is the section's content, and may be a copy. */
void relocate(Elf *elf, Elf_Scn *section, uint8_t *bytes, size_t size);
