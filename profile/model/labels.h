/* Label lists. A list is a run of zero-terminated strings: a name, its value, the next name, and so
 * on. Other lists of pairs, such as HTTP headers, use the same form. */
#pragma once

#include "base/text.h"

/* Pyroscope accepts 30 labels in a series, and the agent uses 8 of them to describe the profile. */
enum { MOST_LABELS = 22, LONGEST_LABEL_NAME = 1024, LONGEST_LABEL_VALUE = 2048 };

struct label {
    const char *name;
    const char *value;
    size_t next; /* the offset of the next label in the list */
};

/* Moves to the next label; start with a zeroed one. Returns false at the end of the list, or at a
 * label that is cut short. */
bool label_next(const char *list, size_t size, struct label *label);
/* Returns the value of the label with a name, or NULL. */
const char *labels_find(const char *list, size_t size, const char *name);
/* Whether a list has a name that a server would take for this one. */
bool labels_have_alike(const char *list, size_t size, const char *name);

/* Appends a label without checking or changing it. */
void labels_append(struct text *list, const char *name, const char *value);
/* Removes the label with a name, and then appends it with the new value, unless that is NULL or
 * empty. */
void labels_replace(struct text *list, const char *name, const char *value);

/* Appends a label in a form that Pyroscope accepts, and logs a warning if that takes a change. The
 * label is left out if its name or value is empty, if its name is reserved or already in the list,
 * or if the list is full. */
void labels_add(struct text *list, const char *name, const char *value);
