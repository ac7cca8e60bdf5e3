#include "agent/session/spans.h"

#include "agent/session/thread_labels.h"
#include "agent/settings/settings.h"
#include "profile/model/labels.h"
#include "profile/model/span_names.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct span_names pending;

void spans_rename(const char *id, const char *name)
{
    struct text valid = {0};
    text_add_valid(&valid, name, LONGEST_LABEL_VALUE);
    pthread_mutex_lock(&lock);
    if (valid.length > 0)
        span_names_add(&pending, id, valid.bytes);
    pthread_mutex_unlock(&lock);
    text_free(&valid);
}

void spans_apply(struct window *window)
{
    pthread_mutex_lock(&lock);
    struct span_names names = pending;
    pending = (struct span_names){0};
    pthread_mutex_unlock(&lock);
    span_names_apply(&names, window->profiles, PROFILE_KINDS);
    if (window->settings->collector.length)
        span_names_list(&names, &window->span_names);
    span_names_free(&names);
}

void spans_clear_marks(void)
{
    for (size_t i = 0; i < SPAN_MARKS; i++) /* relaxed, as when they are set */
        atomic_store_explicit(&span_marks[i], 0, memory_order_relaxed);
}
