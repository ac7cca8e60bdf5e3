#include "agent/session/thread_labels.h"

#include "agent/session/own_threads.h"
#include "base/log.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Managed code keeps pointers to contexts, so one whose thread has ended is reused, never freed. */
struct owned {
    struct context context;
    struct owned *next;
    pid_t thread; /* 0 if it is free */
};

_Atomic uint8_t span_marks[SPAN_MARKS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct owned *all;
static pthread_key_t key;
static atomic_bool has_key;

static void release(void *argument)
{
    if (is_forked_child)
        return;
    pthread_mutex_lock(&lock);
    ((struct owned *)argument)->thread = 0;
    pthread_mutex_unlock(&lock);
}

/* With the lock. */
static struct owned *find(pid_t thread)
{
    struct owned *owned = all;
    while (owned && owned->thread != thread)
        owned = owned->next;
    return owned;
}

/* With the lock. */
static struct owned *claim(void)
{
    struct owned *owned = find(0);
    if (!owned && (owned = calloc(1, sizeof *owned))) {
        owned->next = all;
        all = owned;
    }
    if (!owned)
        return NULL;
    for (size_t i = 0; i < LABEL_SOURCES; i++)
        owned->context.blocks[i].size = 0;
    owned->context.span = (struct foreign_span){0};
    if (pthread_setspecific(key, owned) != 0)
        return NULL;
    owned->thread = current_thread_id();
    return owned;
}

static struct context *existing(void)
{
    return has_key ? pthread_getspecific(key) : NULL;
}

struct context *context_current(void)
{
    struct context *context = existing();
    if (context || is_forked_child)
        return context;
    pthread_mutex_lock(&lock);
    if (!has_key)
        has_key = pthread_key_create(&key, release) == 0;
    struct owned *owned = has_key ? claim() : NULL;
    pthread_mutex_unlock(&lock);
    return owned ? &owned->context : NULL;
}

void context_set_label(const char *name, const char *value)
{
    struct context *context = name ? context_current() : NULL;
    if (!context)
        return;
    struct label_block *block = &context->blocks[LABELS_OF_THREAD];
    struct text list = {0};
    struct text cut = {0};
    /* With a character to spare, so that the worker sees that it is too long. */
    text_add_valid(&cut, value ? value : "", LONGEST_LABEL_VALUE + sizeof(uint32_t));
    text_add_bytes(&list, block->list, block->size);
    labels_replace(&list, name, cut.bytes);
    if (list.length > sizeof block->list) {
        labels_replace(&list, name, NULL);
        limits_count(LIMIT_LABELS, 1);
        LOG_ONCE(LOG_WARN, "a thread's labels are over %d bytes; leaving out %s", LABEL_BLOCK_BYTES,
                 name);
    }
    block->size = 0;
    if (!list.failed && list.length > 0) {
        memcpy(block->list, list.bytes, list.length);
        block->size = (uint32_t)list.length;
    }
    text_free(&list);
    text_free(&cut);
}

void context_clear_labels(void)
{
    struct context *context = existing();
    if (context)
        context->blocks[LABELS_OF_THREAD].size = 0;
}

static void copy_context(const struct context *context, struct context_copy *copy)
{
    copy->size = 0;
    copy->span = context && !context->span.guard ? context->span : (struct foreign_span){0};
    for (size_t i = 0; context && i < LABEL_SOURCES; i++) {
        const struct label_block *block = &context->blocks[i];
        uint32_t size = block->size;
        if (size == 0 || size > sizeof block->list)
            continue;
        memcpy(copy->list + copy->size, block->list, size);
        copy->size += size;
        if (i == LABELS_OF_SPAN) /* relaxed: a mark that is seen late costs only a name */
            atomic_store_explicit(&span_marks[block->span_mark % SPAN_MARKS], 1,
                                  memory_order_relaxed);
    }
}

void context_copy_current(struct context_copy *copy)
{
    copy_context(existing(), copy);
}

void context_copy_blocked(pid_t thread, struct context_copy *copy)
{
    pthread_mutex_lock(&lock);
    const struct owned *owned = find(thread);
    copy_context(owned ? &owned->context : NULL, copy);
    pthread_mutex_unlock(&lock);
}
