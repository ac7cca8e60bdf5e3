#include "profile/model/labels.h"

#include "base/log.h"
#include "profile/model/limits.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

bool label_next(const char *list, size_t size, struct label *label)
{
    const char *name_end =
        label->next < size ? memchr(list + label->next, 0, size - label->next) : NULL;
    const char *end =
        name_end ? memchr(name_end + 1, 0, (size_t)(list + size - name_end - 1)) : NULL;
    if (end)
        *label = (struct label){list + label->next, name_end + 1, (size_t)(end + 1 - list)};
    return end != NULL;
}

const char *labels_find(const char *list, size_t size, const char *name)
{
    for (struct label label = {0}; label_next(list, size, &label);) {
        if (strcmp(label.name, name) == 0)
            return label.value;
    }
    return NULL;
}

void labels_append(struct text *list, const char *name, const char *value)
{
    text_add_bytes(list, name, strlen(name) + 1);
    text_add_bytes(list, value, strlen(value) + 1);
}

void labels_replace(struct text *list, const char *name, const char *value)
{
    struct text kept = {0};
    for (struct label label = {0}; label_next(list->bytes, list->length, &label);) {
        if (strcmp(label.name, name) != 0)
            labels_append(&kept, label.name, label.value);
    }
    if (value && *value)
        labels_append(&kept, name, value);
    text_free(list);
    *list = kept;
}

/* A dot matches an underscore, because the server may turn dots into underscores. */
static bool is_same_name(const char *a, const char *b)
{
    while (*a && (*a == *b || (*a == '.' && *b == '_') || (*a == '_' && *b == '.'))) {
        a++;
        b++;
    }
    return *a == *b;
}

bool labels_have_alike(const char *list, size_t size, const char *name)
{
    for (struct label label = {0}; label_next(list, size, &label);) {
        if (is_same_name(label.name, name))
            return true;
    }
    return false;
}

static bool is_reserved(const char *name)
{
    static const char *const ours[] = {"service_name",         "spy_name",
                                       "otel.scope.name",      "otel.scope.version",
                                       "process.runtime.name", "process.runtime.version"};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        if (is_same_name(name, ours[i]))
            return true;
    }
    return false;
}

/* Copies a name with "_" in place of each invalid character, and before a leading digit. */
static void clean_name(char clean[LONGEST_LABEL_NAME + 1], const char *name)
{
    size_t length = 0;
    if (*name >= '0' && *name <= '9')
        clean[length++] = '_';
    for (; *name && length < LONGEST_LABEL_NAME; name++) {
        bool is_letter = strchr(LETTERS "0123456789", *name) != NULL;
        if (is_letter || (*name == '.' && length > 0 && clean[length - 1] != '_'))
            clean[length++] = *name;
        /* The server reserves names that start with two underscores. */
        else if (length != 1 || clean[0] != '_')
            clean[length++] = '_';
    }
    clean[length] = '\0';
}

static bool has_room_for(const struct text *list, const char *name)
{
    size_t count = 0;
    for (struct label label = {0}; label_next(list->bytes, list->length, &label); count++) {
        if (is_same_name(label.name, name)) {
            LOG_ONCE(LOG_WARN, "the label %s is given twice; keeping the first", name);
            return false;
        }
    }
    if (is_reserved(name)) {
        LOG_ONCE(LOG_WARN, "the label %s is the agent's own; leaving it out", name);
        return false;
    }
    if (count == MOST_LABELS) {
        limits_count(LIMIT_LABELS, 1);
        LOG_ONCE(LOG_WARN, "a sample has over %d labels; leaving out %s", MOST_LABELS, name);
    }
    return count < MOST_LABELS;
}

void labels_add(struct text *list, const char *name, const char *value)
{
    char clean[LONGEST_LABEL_NAME + 1] = "";
    if (!*name || !*value)
        return;
    clean_name(clean, name);
    if (strcmp(clean, name) != 0)
        LOG_ONCE(LOG_WARN, "\"%s\" cannot be a label's name; using %s", name, clean);
    if (!has_room_for(list, clean))
        return;
    text_add_bytes(list, clean, strlen(clean) + 1);
    if (!text_add_valid(list, value, LONGEST_LABEL_VALUE)) {
        limits_count(LIMIT_LABELS, 1);
        LOG_ONCE(LOG_WARN, "the label %s is over %d bytes, or is not UTF-8; fixing it", clean,
                 LONGEST_LABEL_VALUE);
    }
    text_add_bytes(list, "", 1);
}
