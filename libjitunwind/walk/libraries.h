/* A table of the libraries that walks have met, apart from the permanent modules. dlclose notifies
 * nobody, so each walk verifies that such a library is still loaded before it uses that library's
 * rules. A compact rule has no room for the library's identity. Instead, all cached rules in a
 * library's range are cleared before another library is recorded there. */
#pragma once

#include "walk/site.h"

/* Finds the ELF object at the requested position, or returns NULL, and records it in the table.
 * *is_recorded says whether that was possible. The result may point to storage. */
const struct elf_module *libraries_locate(struct walk_state *state, struct reader *memory,
                                          const struct site_request *request,
                                          struct elf_module *storage, bool *is_recorded);

/* Returns the recorded library at an address if it is still loaded, and otherwise NULL. The library
 * becomes state->library. Compact rules in its range that are looked up after this call belong to
 * it. */
const struct elf_module *libraries_verify(struct walk_state *state, uint64_t address);

/* Returns whether the library with an identity is still loaded. Consecutive frames in one library
 * share one check. */
bool libraries_is_loaded(struct walk_state *state, struct identity identity);
