/* Handles the public structs that start with struct_size, so that a program and the library may be
 * built against different versions of the header. */
#pragma once

#include <jitunwind.h>

#define END_OF(type, field) (offsetof(struct type, field) + sizeof(((struct type *)0)->field))

/* The smallest size that a caller may pass for each struct. These are the sizes in release 0.3.0,
 * or in the later release that introduced the struct. */
enum {
    MIN_METHOD_SIZE = END_OF(jitunwind_method, flags),
    MIN_TABLE_SIZE = END_OF(jitunwind_table, flags),
    MIN_CODE_SIZE = END_OF(jitunwind_code, function_size),
    MIN_WALK_OPTIONS_SIZE = END_OF(jitunwind_walk_options, flags),
    MIN_STACK_SIZE = END_OF(jitunwind_stack, depth),
    MIN_RULE_SIZE = END_OF(jitunwind_rule, vector_offsets),
    MIN_RULE_QUERY_SIZE = END_OF(jitunwind_rule_query, flags),
    MIN_STATS_SIZE = END_OF(jitunwind_stats, busy_walks),
};

/* Checks that this library can use a caller's struct. Returns 0, -EINVAL or -E2BIG. */
int struct_check(const void *theirs, size_t our_size, size_t min_size);

/* Checks a caller's struct in the same way, and copies it. Fields that the caller lacks become
 * zero. */
int struct_import(void *ours, size_t our_size, const void *theirs, size_t min_size);

/* Fills in a caller's struct, and keeps its struct_size. Fields that this library lacks become
 * zero. */
void struct_export(void *theirs, const void *ours, size_t our_size);
