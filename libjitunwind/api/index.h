/* Changes the registry's indexes, which registry/registry.h describes. The caller must hold the
 * writers' lock. Not signal-safe. */
#pragma once

#include "registry/registry.h"

/* Returns 0, -EEXIST or -ENOMEM. */
int index_insert(struct record *record);
/* Unlinks a record. Readers may still hold it afterwards, and follow its next pointer. */
void index_remove(const struct record *record);
/* Frees the empty leaves that no reader can still be using. */
void index_free_retired(void);
