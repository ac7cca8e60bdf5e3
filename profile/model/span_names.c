#include "profile/model/span_names.h"

#include "profile/model/labels.h"

#include <string.h>

enum { MOST_BYTES = 4 << 20 };

bool span_names_add(struct span_names *table, const char *id, const char *name)
{
    if (table->ids.bytes + table->names.bytes >= MOST_BYTES)
        return false;
    int32_t number = intern(&table->ids, id, strlen(id));
    if (number != INTERN_FAILED)
        table->ids.entries[number].value = intern_id(&table->names, name, strlen(name));
    return true;
}

static const char *name_of(const struct span_names *table, const struct interned *span)
{
    return span && span->value ? table->names.entries[span->value - 1].key : NULL;
}

void span_names_list(const struct span_names *table, struct text *list)
{
    for (uint32_t i = 0; i < table->ids.count; i++) {
        if (name_of(table, &table->ids.entries[i]))
            labels_append(list, table->ids.entries[i].key, name_of(table, &table->ids.entries[i]));
    }
}

const char *span_names_find(struct span_names *table, const char *id)
{
    return name_of(table, intern_find(&table->ids, id, strlen(id)));
}

static void rename_span(void *argument, struct stack *stack, struct text *labels)
{
    struct span_names *table = argument;
    const char *id = labels_find(stack->labels, stack->labels_size, "span_id");
    const char *name = id ? span_names_find(table, id) : NULL;
    if (!name || !labels_find(stack->labels, stack->labels_size, "span_name"))
        return;
    text_add_bytes(labels, stack->labels, stack->labels_size);
    labels_replace(labels, "span_name", name);
    if (!labels_find(labels->bytes, labels->length, "trace_id"))
        labels_replace(labels, "span_id", NULL);
    stack->labels = labels->bytes;
    stack->labels_size = labels->length;
}

void span_names_apply(struct span_names *table, struct profile *profiles, size_t count)
{
    for (size_t i = 0; table->ids.count > 0 && i < count; i++) {
        struct profile renamed;
        bool is_whole = profile_copy(&renamed, &profiles[i], rename_span, table);
        profile_clear(is_whole ? &profiles[i] : &renamed);
        if (is_whole)
            profiles[i] = renamed;
    }
}

void span_names_free(struct span_names *table)
{
    intern_free(&table->ids);
    intern_free(&table->names);
}
