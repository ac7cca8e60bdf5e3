/* No callback says that a collectible assembly's methods are going. So each is noted under the
 * collectible modules that it needs, and goes with the first of them. */
#pragma once

#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/com.h"

void collectible_add_module(clr_id module);
/* For any module, and any method. A stub has no metadata, so its module must be given. */
void collectible_remove_module(clr_id module);
void collectible_note_method(const struct compiled *method, uint64_t cookie, clr_id stub_module);
