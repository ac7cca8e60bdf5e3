#include "agent/session/thread_labels.h"

#include "base/log.h"
#include "base/process.h"
#include "profile/model/labels.h"
#include "profile/model/limits.h"

#include <stdlib.h>
#include <string.h>

/* Managed code keeps pointers to contexts, so one whose thread has ended is reused, never freed. */
struct owned_context {
    struct label_context context;
    struct owned_context *next;
    _Atomic pid_t thread; /* 0 if it is free */
};

/* It takes no lock, since it also runs in the child of a fork. */
static void release(void *owned)
{
    ((struct owned_context *)owned)->thread = 0;
}

/* The caller holds the lock. */
static struct owned_context *find(struct thread_labels *labels, pid_t thread)
{
    struct owned_context *owned = labels->all;
    while (owned && owned->thread != thread)
        owned = owned->next;
    return owned;
}

/* The caller holds the lock. */
static struct owned_context *claim(struct thread_labels *labels)
{
    struct owned_context *owned = find(labels, 0);
    if (!owned && (owned = calloc(1, sizeof *owned))) {
        owned->next = labels->all;
        labels->all = owned;
    }
    if (!owned)
        return NULL;
    for (size_t i = 0; i < LABEL_SOURCES; i++)
        owned->context.blocks[i].size = 0;
    owned->context.span = (struct foreign_span){0};
    if (pthread_setspecific(labels->key, owned) != 0)
        return NULL;
    owned->thread = current_thread_id();
    return owned;
}

static struct label_context *existing(struct thread_labels *labels)
{
    return labels->has_key ? pthread_getspecific(labels->key) : NULL;
}

struct label_context *thread_labels_current(struct thread_labels *labels)
{
    struct label_context *context = existing(labels);
    if (context)
        return context;
    pthread_mutex_lock(&labels->lock);
    if (!labels->has_key)
        labels->has_key = pthread_key_create(&labels->key, release) == 0;
    struct owned_context *owned = labels->has_key ? claim(labels) : NULL;
    pthread_mutex_unlock(&labels->lock);
    return owned ? &owned->context : NULL;
}

void thread_labels_set(struct thread_labels *labels, const char *name, const char *value)
{
    struct label_context *context = name ? thread_labels_current(labels) : NULL;
    if (!context)
        return;
    struct label_block *block = &context->blocks[LABELS_OF_THREAD];
    struct text list = {0};
    struct text cut = {0};
    /* One more character is kept, so that the worker can see that the value is too long. */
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

void thread_labels_clear(struct thread_labels *labels)
{
    struct label_context *context = existing(labels);
    if (context)
        context->blocks[LABELS_OF_THREAD].size = 0;
}

static void copy_context(struct thread_labels *labels, const struct label_context *context,
                         struct labels_copy *copy)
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
        if (i == LABELS_OF_SPAN)
            atomic_store_explicit(&labels->span_marks[block->span_mark % SPAN_MARKS], 1,
                                  memory_order_relaxed);
    }
}

void thread_labels_copy_current(struct thread_labels *labels, struct labels_copy *copy)
{
    copy_context(labels, existing(labels), copy);
}

void thread_labels_copy_blocked(struct thread_labels *labels, pid_t thread,
                                struct labels_copy *copy)
{
    pthread_mutex_lock(&labels->lock);
    const struct owned_context *owned = find(labels, thread);
    copy_context(labels, owned ? &owned->context : NULL, copy);
    pthread_mutex_unlock(&labels->lock);
}

void thread_labels_clear_span_marks(struct thread_labels *labels)
{
    for (size_t i = 0; i < SPAN_MARKS; i++)
        atomic_store_explicit(&labels->span_marks[i], 0, memory_order_relaxed);
}
