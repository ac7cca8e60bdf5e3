/* Each module's metadata, as tables or as an IMetaDataImport2. Asking the runtime for the latter
 * would make the runtime switch to a slower, writable form of that module's metadata, for good. So
 * the agent opens its own on the same bytes. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/assembly_tables.h"

#include <pthread.h>

enum { METADATA_BUCKETS = 251 };

struct metadata_scopes {
    pthread_mutex_t lock;
    bool has_sought_dispenser;
    struct com_object *dispenser; /* NULL if the runtime exports none */
    struct module_metadata *buckets[METADATA_BUCKETS];
};

/* base is where the module's image lies. */
void metadata_add_module(struct clr *clr, clr_id module, uint64_t base, bool is_flat);
void metadata_remove_module(struct clr *clr, clr_id module);

/* Returns NULL for a module that has no image, or unusual metadata. The result is valid until the
 * module starts to unload. */
const struct assembly_tables *metadata_tables(struct clr *clr, clr_id module);

/* Both return NULL on failure, and the caller releases the result. Only the runtime's own metadata
 * has what was added to the module after it was loaded.
 */
struct com_object *metadata_open(struct clr *clr, clr_id module);
struct com_object *metadata_open_in_runtime(struct clr *clr, clr_id module);
