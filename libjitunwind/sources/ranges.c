#include "sources/ranges.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct kept {
    uint64_t start;
    uint64_t end;
    struct jitunwind_method method; /* with its info and name in data, to be moved */
    char data[];
};

/* The set's ranges are disjoint, so one that overlaps can count as equal. */
static int compare(const void *left, const void *right)
{
    const struct kept *a = left;
    const struct kept *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct kept *find(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct kept **node = tfind(&(struct kept){.start = start, .end = end}, &ranges->tree, compare);
    return node ? *node : NULL;
}

static void withdraw(struct ranges *ranges, const struct kept *kept)
{
    jitunwind_unregister(kept->method.code);
    tdelete(kept, &ranges->tree, compare);
}

bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    return find(ranges, start, end) != NULL;
}

void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end)
{
    for (struct kept *kept; (kept = find(ranges, start, end));) {
        withdraw(ranges, kept);
        free(kept);
    }
}

static struct kept *copy(struct jitunwind_method method)
{
    const char *name = method.name ? method.name : "";
    size_t name_size = strlen(name) + 1;
    struct kept *kept = malloc(sizeof *kept + method.info_size + name_size);
    if (!kept)
        return NULL;
    if (method.info_size > 0)
        memcpy(kept->data, method.info, method.info_size);
    method.info = kept->data;
    method.name = memcpy(kept->data + method.info_size, name, name_size);
    kept->start = (uintptr_t)method.code;
    kept->end = kept->start + method.code_size;
    kept->method = method;
    return kept;
}

int ranges_replace(struct ranges *ranges, struct jitunwind_method method)
{
    uint64_t start = (uintptr_t)method.code;
    if (!start || start + method.code_size <= start || method.code_size > UINT32_MAX)
        return -EINVAL;
    ranges_remove(ranges, start, start + method.code_size);
    method.struct_size = sizeof method;
    int error = jitunwind_register(&method);
    if (error == -EBADMSG) {
        method.format = JITUNWIND_ANALYZE;
        error = jitunwind_register(&method);
    }
    if (error)
        return error;
    struct kept *kept = copy(method);
    if (kept && tsearch(kept, &ranges->tree, compare))
        return 0;
    jitunwind_unregister(method.code);
    free(kept);
    return -ENOMEM;
}

int ranges_move(struct ranges *ranges, uint64_t from, uint64_t to)
{
    struct kept *kept = find(ranges, from, from + 1);
    if (!kept || kept->start != from)
        return -ENOENT;
    withdraw(ranges, kept);
    kept->method.code = (const void *)(uintptr_t)to;
    kept->method.info_address += to - from;
    int error = ranges_replace(ranges, kept->method);
    free(kept);
    return error;
}
