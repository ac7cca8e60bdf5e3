#include "profile/formats/merge_sort.h"

#include <string.h>

struct sorter {
    size_t size;
    int (*compare)(const void *, const void *);
    char *spare;
};

/* Merges the sorted runs that lie on either side of `right`. */
static void merge_runs(const struct sorter *sorter, char *start, const char *right, const char *end)
{
    size_t size = sorter->size;
    if (sorter->compare(right - size, right) <= 0)
        return;
    const char *left = memcpy(sorter->spare, start, (size_t)(right - start));
    const char *left_end = left + (right - start);
    for (; left < left_end && right < end; start += size) {
        const char **least = sorter->compare(left, right) <= 0 ? &left : &right;
        memcpy(start, *least, size);
        *least += size;
    }
    memcpy(start, left, (size_t)(left_end - left));
}

void merge_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count < 2)
        return;
    const struct sorter sorter = {size, compare, malloc(count * size)};
    char *bytes = items;
    if (!sorter.spare) {
        qsort(items, count, size, compare);
        return;
    }
    /* Two runs are merged as soon as both are complete, while they are still in the cache. */
    for (size_t end = 2; end <= count; end++) {
        for (size_t run = 1; run < end && (end % (2 * run) == 0 || end == count); run *= 2) {
            size_t start = (end - 1) / (2 * run) * (2 * run);
            if (start + run < end)
                merge_runs(&sorter, bytes + start * size, bytes + (start + run) * size,
                           bytes + end * size);
        }
    }
    free(sorter.spare);
}
