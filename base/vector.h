/* A growable array of any one type. A zeroed struct is empty. After an allocation has failed,
 * further additions are ignored, so a caller need only check `failed` at the end. The macros
 * evaluate their vector argument more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* Declares a vector, as in `struct ids VECTOR(pid_t);`, or `struct VECTOR(pid_t) ids;` for a type
 * that is used once. */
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

/* Grows the array for vector_add, if it is full. Returns the items, which may have moved. */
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
