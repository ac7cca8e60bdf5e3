/* Changes to the registry's indexes. The caller holds the writers' lock. */
#pragma once

#include "registry/registry.h"

/* Returns 0, -EEXIST or -ENOMEM. */
int index_insert(struct record *record);
/* Readers may still hold the record afterwards, and follow its next pointer. */
void index_remove(const struct record *record);
/* Frees the empty parts of the index that no reader can still be in. */
void index_free_retired(void);
