/* A growing array of one type. Start from {0}. After an allocation has failed it takes nothing
 * more, so a caller need only check `failed` at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* As in `struct ids VECTOR(pid_t);`, or `struct VECTOR(pid_t) ids;` for a single use. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses
#define VECTOR(type)                                                                               \
    {                                                                                              \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
        bool failed;                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

/* Appends an item, and returns false if there was no memory for it. */
#define vector_add(vector, ...)                                                                    \
    ((vector)->items = vector_make_room((vector)->items, (vector)->count, &(vector)->capacity,     \
                                        &(vector)->failed, VECTOR_ITEM_SIZE(vector)),              \
     (vector)->failed ? false : ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare)  \
                     : (void)0)

/* In a sorted vector, returns a pointer to the item that matches a key, or NULL. */
#define vector_search(vector, key, compare)                                                        \
    ((vector)->count                                                                               \
         ? bsearch(key, (vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare)       \
         : NULL)

#define vector_free(vector) (free((vector)->items), *(vector) = (__typeof__(*(vector))){0})

/* For vector_add. Returns the items, which may have moved. */
static inline void *vector_make_room(void *items, size_t count, size_t *capacity, bool *failed,
                                     size_t item_size)
{
    if (*failed || count < *capacity)
        return items;
    void *grown = realloc(items, (2 * count + 4) * item_size);
    *failed = !grown;
    *capacity = grown ? 2 * count + 4 : *capacity;
    return grown ? grown : items;
}
