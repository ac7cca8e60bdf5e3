/* Structs that carry their own size, so that programs and library can differ in age. */
#pragma once

#include <jitunwind.h>

#define END_OF(type, field) (offsetof(struct type, field) + sizeof(((struct type *)0)->field))

/* The least that a caller may pass: each struct as it was first released. */
enum {
    FIRST_METHOD_SIZE = END_OF(jitunwind_method, flags),
    FIRST_TABLE_SIZE = END_OF(jitunwind_table, flags),
    FIRST_CODE_SIZE = END_OF(jitunwind_code, function_size),
    FIRST_WALK_OPTIONS_SIZE = END_OF(jitunwind_walk_options, flags),
    FIRST_STACK_SIZE = END_OF(jitunwind_stack, depth),
    FIRST_RULE_SIZE = END_OF(jitunwind_rule, vector_offsets),
    FIRST_RULE_QUERY_SIZE = END_OF(jitunwind_rule_query, flags),
    FIRST_STATS_SIZE = END_OF(jitunwind_stats, busy_walks),
};

/* Whether this library can use a caller's struct. Returns 0, -EINVAL or -E2BIG. */
int sized_check(const void *theirs, size_t our_size, size_t first_size);

/* Likewise, and copies it, with zeros for what it lacks. */
int sized_import(void *ours, size_t our_size, const void *theirs, size_t first_size);

/* Fills a caller's struct, with zeros for what we lack, and keeps its struct_size. */
void sized_export(void *theirs, const void *ours, size_t our_size);
