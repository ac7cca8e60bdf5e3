/* The tables that all threads share in the Firefox Profiler's format: its strings, source files,
 * functions, frames and stacks. firefox.c writes the rest of the file. */
#pragma once

#include "profile/model/profile.h"

/* These give frames and markers their colours. */
enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_MANAGED,
    CATEGORY_NATIVE,
    CATEGORY_GC,
    CATEGORY_JIT,
    CATEGORY_COUNT
};

/* Each key is one row, as an array of int32_t. A zeroed struct is empty. */
struct firefox_tables {
    struct intern_table strings; /* these keys are text */
    struct intern_table sources;
    struct intern_table functions;
    struct intern_table frames;
    struct intern_table stacks;
    bool failed;
};

/* These two return a row's index, and add the row if need be. */
int32_t firefox_string(struct firefox_tables *tables, const char *string);
int32_t firefox_stack(struct firefox_tables *tables, const struct catalog *catalog,
                      const struct stack *stack);

/* Appends the JSON object that is the file's `shared`. */
void firefox_add_tables(struct text *json, const struct firefox_tables *tables);
/* Appends a column in which every row has the same value, and a comma. */
void firefox_add_constant(struct text *json, const char *name, const char *value, size_t count);
void firefox_free_tables(struct firefox_tables *tables);
