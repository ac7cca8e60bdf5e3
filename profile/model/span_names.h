/* The final names of spans, by their ids. Start from {0}. */
#pragma once

#include "profile/model/profile.h"

struct span_names {
    struct intern_table ids; /* the value is an id in names */
    struct intern_table names;
};

/* Returns false, and adds nothing, once the table holds 4 MiB. */
bool span_names_add(struct span_names *table, const char *id, const char *name);
/* Adds them all to a list, as of labels. */
void span_names_list(const struct span_names *table, struct text *list);
/* Gives each sample that has one of the ids, and a span_name, its final name. */
void span_names_apply(struct span_names *table, struct profile *profiles, size_t count);
void span_names_free(struct span_names *table);
