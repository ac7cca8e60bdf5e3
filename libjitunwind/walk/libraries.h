/* The libraries that walks have met, apart from those that were there at load. A compact rule has
 * no room for an identity, so all of those in a library's range are cleared before another library
 * takes it. */
#pragma once

#include "walk/site.h"

/* Finds the ELF object at an address, or NULL, and remembers it. is_noted says whether there was
 * room to. The result may be in storage. */
const struct elf_module *libraries_locate(struct walk_state *state, struct reader *memory,
                                          const struct site_request *request,
                                          struct elf_module *storage, bool *is_recorded);

/* The noted library at an address, if it is still loaded; otherwise NULL. It becomes the
 * allowance's library. Compact rules that are looked up afterwards are that library's. */
const struct elf_module *libraries_verify(struct walk_state *state, uint64_t address);

/* Whether the library with an identity is loaded, which is checked once in a run of its frames. */
bool libraries_is_loaded(struct walk_state *state, struct identity identity);
