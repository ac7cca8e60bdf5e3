/* The queue that takes raw samples from any thread to the worker, with no lock. It also says which
 * types of sample are wanted. Start from {0}. */
#pragma once

#include "agent/session/sample.h"

#include <semaphore.h>

enum { QUEUE_WORDS = 8, QUEUE_WORD_BITS = 64 };

struct sample_queue {
    sem_t wake; /* the worker sleeps on it, and it is posted when samples pile up */
    _Atomic uint64_t claimed[QUEUE_WORDS]; /* a bit for each slot */
    _Atomic uint64_t ready[QUEUE_WORDS];
    uint64_t drained[QUEUE_WORDS]; /* since memory was last released; only the worker uses it */
    /* Relaxed: these are counts, and switches that may take a moment to be seen. */
    _Atomic uint64_t dropped[PROFILE_KINDS][MOST_VALUES];
    atomic_uint enabled;
    atomic_uint paused;
    atomic_uint paused_lately;
    struct sample slots[QUEUE_WORDS * QUEUE_WORD_BITS];
};

/* These are signal-safe. A set of kinds is as KIND_BIT makes it. */

void queue_enable(struct sample_queue *queue, unsigned kinds);
void queue_pause(struct sample_queue *queue, unsigned kinds, bool is_paused);
/* The kinds that the session has enabled, less those that the application has paused. */
unsigned queue_wanted_kinds(struct sample_queue *queue);
/* Returns a sample with no frames or labels, which must then be submitted. While the queue is long
 * it returns NULL for most calls, and scales up the values of the rest. If the queue is full, the
 * values count as dropped. */
struct sample *queue_claim(struct sample_queue *queue, enum profile_kind kind, double first,
                           double second);
void queue_submit(struct sample_queue *queue, struct sample *sample);

/* Drops the samples of the parent process, in the child of a fork. */
void queue_forget(struct sample_queue *queue);

/* The rest are for the worker. */

void queue_drain(struct sample_queue *queue,
                 void (*take)(void *argument, const struct sample *sample), void *argument);
/* Returns the kinds that have been paused at any moment since the last call. */
unsigned queue_take_pauses(struct sample_queue *queue);
/* Gives what was lost to a full queue since the last call, and returns whether anything was. */
bool queue_take_dropped(struct sample_queue *queue, enum profile_kind kind,
                        double values[MOST_VALUES]);
/* Returns to the system the pages of the slots that a backlog used, and that are free now. */
void queue_release_memory(struct sample_queue *queue);
