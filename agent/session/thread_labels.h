/* The labels of each thread. They are held by value, so nothing has to outlive a sample. A thread
 * writes only its own, and a signal handler may read them at any moment. */
#pragma once

#include "base/text.h"

#include <stdatomic.h>
#include <sys/types.h>

enum { LABEL_BLOCK_BYTES = 4088, SPAN_MARKS = 1 << 14 };

/* The managed library writes these too, so their layout is fixed. */
struct label_block {
    _Atomic uint32_t size; /* 0 while the list is being written */
    uint32_t span_mark;    /* an index into span_marks, for a block that describes a span */
    char list[LABEL_BLOCK_BYTES];
};

/* As Pyroscope's package writes it. */
struct foreign_span {
    uint64_t guard;
    uint64_t id;
    uint64_t trace[2];
};

/* In order of precedence. */
enum label_source { LABELS_OF_SPAN, LABELS_OF_SCOPE, LABELS_OF_THREAD, LABEL_SOURCES };

struct context {
    struct label_block blocks[LABEL_SOURCES];
    volatile struct foreign_span span;
};

struct context_copy {
    struct foreign_span span; /* zero if there is none */
    size_t size;
    char list[LABEL_SOURCES * LABEL_BLOCK_BYTES];
};

/* Set for a span that has been sampled, so that only those need report their final names. */
extern _Atomic uint8_t span_marks[SPAN_MARKS];

/* The calling thread's, made on the first call; NULL without memory. It stays mapped for good. */
struct context *context_current(void);
/* For the calling thread. A value that is NULL or empty removes the label. */
void context_set_label(const char *name, const char *value);
void context_clear_labels(void);

/* Signal-safe. */
void context_copy_current(struct context_copy *copy);
/* For a thread that is not running. The caller checks afterwards that it still has not run. */
void context_copy_blocked(pid_t thread, struct context_copy *copy);
