/* Linking an object file just enough to read it. Each loaded section lies at its offset in the
 * file. */
#pragma once

#include "base/span.h"

#include <gelf.h>

/* A symbol's address, or 0 if the file does not define it. */
uint64_t relocated_address(Elf *elf, const GElf_Sym *symbol);

/* Applies those of a section's relocations that give an address in unwind information or a jump's
 * target. Its bytes may be a copy. */
void relocate(Elf *elf, Elf_Scn *section, uint8_t *bytes, size_t size);
