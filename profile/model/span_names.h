/* The final names of tracing spans, by span id. An application may rename a span after some of its
 * samples have been taken, so those samples are relabelled later. A zeroed table is empty. */
#pragma once

#include "profile/model/profile.h"

struct span_names {
    struct intern_table ids; /* each value is an id in `names` */
    struct intern_table names;
};

/* Returns false, and adds nothing, once the table holds 4 MiB. */
bool span_names_add(struct span_names *table, const char *id, const char *name);
/* Appends every id and name to a list, in the form of labels.h. */
void span_names_list(const struct span_names *table, struct text *list);
/* Returns a span's name, or NULL. */
const char *span_names_find(struct span_names *table, const char *id);
/* Replaces the span_name label of each sample that has one, if its span_id is in the table. An id
 * that comes with no trace_id was made up for this purpose, and is removed. */
void span_names_apply(struct span_names *table, struct profile *profiles, size_t count);
void span_names_free(struct span_names *table);
