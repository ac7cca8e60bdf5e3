/* Sorts the page's long vectors. The command is usually linked with musl, whose qsort is a heapsort
 * that takes several times as long once the items outgrow the cache. */
#pragma once

#include "base/vector.h"

/* Takes qsort's arguments, and falls back to it if there is no memory for a copy of the items. */
void merge_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define vector_merge_sort(vector, compare)                                                         \
    merge_sort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare)
