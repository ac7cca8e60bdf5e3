/* The methods that one source has registered, for sources that never say when code is freed. */
#pragma once

#include <jitunwind.h>
#include <stdbool.h>

struct ranges {
    void *tree; /* of tsearch; starts as NULL */
};

/* Registers a method, in place of any of the set's that it overlaps. Where the information is
 * refused, the code is analysed. Returns 0, or an error of jitunwind_register. */
int ranges_replace(struct ranges *ranges, struct jitunwind_method method);

/* Registers the method at one address again at another. Returns as above, or -ENOENT. */
int ranges_move(struct ranges *ranges, uint64_t from, uint64_t to);

/* Whether any of the set's methods overlaps [start, end). */
bool ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end);

/* Unregisters those that do. */
void ranges_remove(struct ranges *ranges, uint64_t start, uint64_t end);
