/* Managed methods' names, as Namespace!Type<Args>.Method<Args>. They call into the runtime.
 * On failure they leave the text as it was. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/text.h"

#define DYNAMIC_PREFIX "dynamicClass."

bool names_add_method(struct text *name, clr_id function);
/* For a DynamicMethod or an IL stub. Returns its module. */
clr_id names_add_dynamic(struct text *name, clr_id function);
void names_add_type_of(struct text *name, clr_id object);
/* These two are for ReadyToRun code, and not for a signal handler: the runtime takes a lock. */
clr_id names_method_at(uint64_t address); /* 0 if there is none */
bool names_add_method_at(struct text *name, uint64_t address);
/* Generic arguments can make a name of any length. */
void names_cut_to_limit(struct text *name);
