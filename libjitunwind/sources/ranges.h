/* The set of methods that one source has registered. Such sources never say when code is freed, so
 * a new method replaces any that it overlaps. */
#pragma once

#include <jitunwind.h>
#include <stdbool.h>

struct ranges {
    void *tree; /* the root for tsearch, which starts as NULL */
};

/* Registers a method, in place of any in the set that it overlaps. If its unwind information is
 * refused, the code is registered for analysis. Returns 0, or an error of jitunwind_register. */
int ranges_replace(struct ranges *ranges, struct jitunwind_method method);

/* Moves the method that starts at one address to another. Returns the same as ranges_replace, or
 * -ENOENT. */
int ranges_move(struct ranges *ranges, uint64_t from, uint64_t to);

/* Returns whether any method in the set overlaps [start, end). */
bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end);

/* Unregisters the methods that overlap [start, end). */
void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end);
