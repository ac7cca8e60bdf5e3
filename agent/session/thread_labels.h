/* The labels of each thread. They are held by value, so nothing has to outlive a sample. A thread
 * writes only its own labels, and a signal handler may read them at any moment. */
#pragma once

#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

enum { LABEL_BLOCK_BYTES = 4088, SPAN_MARKS = 1 << 14 };

/* The managed library writes these too, so their layout is fixed. */
struct label_block {
    _Atomic uint32_t size; /* 0 while the list is being written */
    uint32_t span_mark;    /* an index into span_marks, for a block that describes a span */
    char list[LABEL_BLOCK_BYTES];
};

/* The current span, in the layout that Pyroscope's NuGet package writes. */
struct foreign_span {
    uint64_t guard;
    uint64_t id;
    uint64_t trace[2];
};

/* In order of precedence. */
enum label_source { LABELS_OF_SPAN, LABELS_OF_SCOPE, LABELS_OF_THREAD, LABEL_SOURCES };

struct label_context {
    struct label_block blocks[LABEL_SOURCES];
    volatile struct foreign_span span;
};

struct labels_copy {
    struct foreign_span span; /* zero if there is none */
    size_t size;
    char list[LABEL_SOURCES * LABEL_BLOCK_BYTES];
};

struct thread_labels {
    pthread_mutex_t lock; /* over the list, and the making of the key */
    struct owned_context *all;
    pthread_key_t key;
    atomic_bool has_key;
    /* A span's mark is set when it is sampled, so that only such spans need report their final
     * names. Relaxed: a mark that is seen late costs only a name. */
    _Atomic uint8_t span_marks[SPAN_MARKS];
};

/* Returns the calling thread's context, which the first call makes, or NULL if there is no memory.
 * A context is never freed. */
struct label_context *thread_labels_current(struct thread_labels *labels);
/* These two change the calling thread's labels. A value that is NULL or empty removes the label. */
void thread_labels_set(struct thread_labels *labels, const char *name, const char *value);
void thread_labels_clear(struct thread_labels *labels);

/* This one is signal-safe. */
void thread_labels_copy_current(struct thread_labels *labels, struct labels_copy *copy);
/* For a thread that is not running. The caller checks afterwards that it still has not run. */
void thread_labels_copy_blocked(struct thread_labels *labels, pid_t thread,
                                struct labels_copy *copy);
/* The worker calls this at the end of a period. */
void thread_labels_clear_span_marks(struct thread_labels *labels);
