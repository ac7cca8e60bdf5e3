/* Each module's IMetaDataImport2. Asking the runtime for it would make the runtime switch to a
 * slower, writable form of that module's metadata, for good. So the agent opens its own on the same
 * bytes. */
#pragma once

#include "agent/runtimes/clr/com.h"

/* base is where the module's image lies. */
void metadata_add_module(clr_id module, uint64_t base, bool is_flat);
void metadata_remove_module(clr_id module);

/* NULL on failure. The caller releases them. Only the runtime's has what was added after loading.
 */
struct com_object *metadata_open(clr_id module);
struct com_object *metadata_open_runtimes(clr_id module);
