#include "agent/session/sample_labels.h"

#include "agent/runtimes/clr/thread_names.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { TRACE_DIGITS = 32, MOST_PROCESS_BYTES = MOST_LABELS * LONGEST_LABEL_VALUE };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct text process_labels;

/* One source overrides the next in silence. The settings override all, as they would at the server.
 */
static void add_new(struct text *list, size_t fixed_size, const char *name, const char *value)
{
    bool is_overridden = list->length > fixed_size &&
                         labels_find(list->bytes + fixed_size, list->length - fixed_size, name);
    if (!is_overridden)
        labels_add(list, name, value);
}

/* The words are W3C's bytes in order, unless there is no trace: an old package wrote a number. */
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

void sample_labels_add(struct text *list, const struct settings *settings, const char *thread_state,
                       const struct context_copy *context, bool has_ids)
{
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
    pthread_mutex_lock(&lock);
    for (struct label label = {0}; label_next(process_labels.bytes, process_labels.length, &label);)
        add_new(list, fixed_size, label.name, label.value);
    pthread_mutex_unlock(&lock);
}

void sample_labels_set_for_process(const char *name, const char *value)
{
    if (!name)
        return;
    pthread_mutex_lock(&lock);
    labels_replace(&process_labels, name, value);
    if (process_labels.length > MOST_PROCESS_BYTES) {
        labels_replace(&process_labels, name, NULL);
        limits_count(LIMIT_LABELS, 1);
        LOG_ONCE(LOG_WARN, "the process's labels are over %d bytes; leaving out %s",
                 MOST_PROCESS_BYTES, name);
    }
    pthread_mutex_unlock(&lock);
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

void sample_labels_add_thread(struct text *list, const struct settings *settings, pid_t id,
                              const char *name)
{
    struct text value = {0};
    if (!settings->labels_threads || !id)
        return;
    text_format(&value, "%d", (int)id);
    add_for_thread(list, settings, "thread_id", &value);
    text_truncate(&value, 0);
    thread_names_add(&value, id, name);
    add_for_thread(list, settings, "thread_name", &value);
    text_free(&value);
}
