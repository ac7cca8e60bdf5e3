#include "agent/session/sample_labels.h"

#include "profile/model/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TRACE_DIGITS = 32 };

/* A label from an earlier source silently overrides one from a later source. The settings' labels,
 * which are the first fixed_size bytes, override all, as they would at the server. */
static void add_new(struct text *list, size_t fixed_size, const char *name, const char *value)
{
    bool is_overridden = list->length > fixed_size &&
                         labels_find(list->bytes + fixed_size, list->length - fixed_size, name);
    if (!is_overridden)
        labels_add(list, name, value);
}

/* The words hold W3C's bytes in order. If there is no trace, an old package wrote the id as a
 * number. */
static void add_foreign_span(struct text *list, size_t fixed_size, const struct foreign_span *span)
{
    char digits[TRACE_DIGITS + 1];
    bool has_trace = span->trace[0] || span->trace[1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64,
                   has_trace ? __builtin_bswap64(span->id) : span->id);
    add_new(list, fixed_size, "span_id", digits);
    (void)snprintf(digits, sizeof digits, "%016" PRIx64 "%016" PRIx64,
                   __builtin_bswap64(span->trace[0]), __builtin_bswap64(span->trace[1]));
    if (has_trace)
        add_new(list, fixed_size, "trace_id", digits);
}

void sample_labels_add(const struct session *session, struct text *list, const char *thread_state,
                       const struct labels_copy *context, bool has_ids)
{
    const struct settings *settings = session->settings;
    struct application *application = &session->agent->application;
    size_t fixed_size = settings->labels.length;
    if (fixed_size)
        text_add_bytes(list, settings->labels.bytes, fixed_size);
    if (thread_state)
        labels_add(list, "thread_state", thread_state);
    for (struct label label = {0}; context && label_next(context->list, context->size, &label);) {
        if (has_ids || (strcmp(label.name, "span_id") != 0 && strcmp(label.name, "trace_id") != 0))
            add_new(list, fixed_size, label.name, label.value);
    }
    if (context && has_ids && context->span.id)
        add_foreign_span(list, fixed_size, &context->span);
    pthread_mutex_lock(&application->lock);
    for (struct label label = {0};
         label_next(application->labels.bytes, application->labels.length, &label);)
        add_new(list, fixed_size, label.name, label.value);
    pthread_mutex_unlock(&application->lock);
}

/* Only a server limits the number of labels. */
static void add_for_thread(struct text *list, const struct settings *settings, const char *name,
                           const struct text *value)
{
    struct text valid = {0};
    text_add_valid(&valid, text_string(value), LONGEST_LABEL_VALUE);
    if (valid.length > 0 && !labels_find(list->bytes, list->length, name))
        (settings->server.url.length ? labels_add : labels_append)(list, name, valid.bytes);
    text_free(&valid);
}

void sample_labels_add_thread(const struct session *session, struct text *list, pid_t id,
                              const char *name)
{
    const struct settings *settings = session->settings;
    struct text value = {0};
    if (!settings->labels_threads || !id)
        return;
    text_format(&value, "%d", (int)id);
    add_for_thread(list, settings, "thread_id", &value);
    text_truncate(&value, 0);
    session->runtime->add_thread_name(session->runtime, &value, id, name);
    add_for_thread(list, settings, "thread_name", &value);
    text_free(&value);
}
