/* Structs that carry their own size, so that programs and library can differ in age. */
#pragma once

#include <jitunwind.h>

#define END_OF(type, field) (offsetof(struct type, field) + sizeof(((struct type *)0)->field))

/* The least that a caller may pass: each struct as it was first released. */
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

/* Whether this library can use a caller's struct. Returns 0, -EINVAL or -E2BIG. */
int struct_check(const void *theirs, size_t our_size, size_t min_size);

/* Likewise, and copies it, with zeros for what it lacks. */
int struct_import(void *ours, size_t our_size, const void *theirs, size_t min_size);

/* Fills a caller's struct, with zeros for what we lack, and keeps its struct_size. */
void struct_export(void *theirs, const void *ours, size_t our_size);
