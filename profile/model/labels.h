/* Lists of labels: a name, then its value, and so on, each terminated. */
#pragma once

#include "base/text.h"

/* Pyroscope takes 30 labels in a series, and the agent needs 8 to say what a profile is. */
enum { MOST_LABELS = 22, LONGEST_LABEL_NAME = 1024, LONGEST_LABEL_VALUE = 2048 };

/* A file from the command also names each sample's process and thread. */
enum { MOST_LABELS_IN_FILE = MOST_LABELS + 4 };

struct label {
    const char *name;
    const char *value;
    size_t next; /* an offset into the list; start from 0 */
};

/* Returns false at the end, or at a label that is cut short. */
bool label_next(const char *list, size_t size, struct label *label);
/* Returns its value, or NULL. */
const char *labels_find(const char *list, size_t size, const char *name);

/* As it is. */
void labels_append(struct text *list, const char *name, const char *value);
/* Copies a list without one label, then adds that with a value unless it is NULL or empty. */
void labels_replace(struct text *list, const char *name, const char *value);

/* Adds a label in a form that Pyroscope accepts, and says so if that takes a change. One whose name
 * is in the list already is left out, as is an empty one. */
void labels_add(struct text *list, const char *name, const char *value);
