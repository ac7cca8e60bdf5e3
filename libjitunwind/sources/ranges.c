#include "sources/ranges.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct range_entry {
    uint64_t start;
    uint64_t end;
    struct jitunwind_method method; /* its info and name are copied to data, for ranges_move */
    char data[];
};

/* The set's ranges are disjoint, so a key that overlaps one can compare as equal to it. */
static int compare(const void *left, const void *right)
{
    const struct range_entry *a = left;
    const struct range_entry *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct range_entry *find(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range_entry **node =
        tfind(&(struct range_entry){.start = start, .end = end}, &ranges->tree, compare);
    return node ? *node : NULL;
}

static void remove_entry(struct ranges *ranges, const struct range_entry *entry)
{
    jitunwind_unregister(entry->method.code);
    tdelete(entry, &ranges->tree, compare);
}

bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    return find(ranges, start, end) != NULL;
}

void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end)
{
    for (struct range_entry *entry; (entry = find(ranges, start, end));) {
        remove_entry(ranges, entry);
        free(entry);
    }
}

static struct range_entry *copy(struct jitunwind_method method)
{
    const char *name = method.name ? method.name : "";
    size_t name_size = strlen(name) + 1;
    struct range_entry *entry = malloc(sizeof *entry + method.info_size + name_size);
    if (!entry)
        return NULL;
    if (method.info_size > 0)
        memcpy(entry->data, method.info, method.info_size);
    method.info = entry->data;
    method.name = memcpy(entry->data + method.info_size, name, name_size);
    entry->start = (uintptr_t)method.code;
    entry->end = entry->start + method.code_size;
    entry->method = method;
    return entry;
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
    struct range_entry *entry = copy(method);
    if (entry && tsearch(entry, &ranges->tree, compare))
        return 0;
    jitunwind_unregister(method.code);
    free(entry);
    return -ENOMEM;
}

int ranges_move(struct ranges *ranges, uint64_t from, uint64_t to)
{
    struct range_entry *entry = find(ranges, from, from + 1);
    if (!entry || entry->start != from)
        return -ENOENT;
    remove_entry(ranges, entry);
    entry->method.code = (const void *)(uintptr_t)to;
    entry->method.info_address += to - from;
    int error = ranges_replace(ranges, entry->method);
    free(entry);
    return error;
}
