/* Asking the runtime for the names of managed methods, in the form
 * Namespace!Type<Args>.Method<Args>. If a function here fails, it leaves the text as it was. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/text.h"

#define DYNAMIC_PREFIX "dynamicClass."

bool names_add_method(struct clr *clr, struct text *name, clr_id function);
/* Adds the name that names_add_method gives a method with no type arguments of its own. The owner
 * is 0 for shared code. */
bool names_add_member(struct clr *clr, struct text *name, clr_id module, uint32_t token,
                      clr_id owner);
/* Adds the name of a DynamicMethod or an IL stub, and returns its module. */
clr_id names_add_dynamic(struct clr *clr, struct text *name, clr_id function);
void names_add_type_of(struct clr *clr, struct text *name, clr_id object);
/* Returns the method whose code holds an address. It is not signal-safe, because the runtime takes
 * a lock. */
clr_id names_method_at(struct clr *clr, uint64_t address); /* 0 if there is none */
/* The same, and `rejit` is set to 0 unless another profiler has rewritten the method. The method's
 * module must not have started to unload. */
clr_id names_version_at(struct clr *clr, uint64_t address, clr_id *rejit);
