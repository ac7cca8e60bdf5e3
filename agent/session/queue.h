/* Raw samples, and the queue that takes them to the worker. The last three functions are the
 * worker's, and the rest are signal-safe. */
#pragma once

#include "agent/runtimes/clr/collections.h"
#include "agent/session/thread_labels.h"
#include "agent/session/thread_list.h"
#include "profile/model/types.h"

#include <jitunwind.h>
#include <semaphore.h>

enum { DEEPEST_STACK = 1024, MOST_LANDMARKS = 128, LONGEST_TYPE_NAME = 512 };

struct sample {
    enum profile_kind kind;
    enum jitunwind_end end;
    uint32_t depth;
    bool is_wanted;     /* by its own type of profile, and not only by wall time or the live heap */
    bool lacks_callees; /* only the outer frames are known, as the thread waits for a CPU */
    pid_t thread;
    uint32_t landmark_count;
    long system_call;           /* that a blocked thread is in, or -1 */
    double values[MOST_VALUES]; /* what it stands for; for CPU, more than one period after an
                                   overrun */
    void *handle;               /* a weak one to the allocated object, or NULL */
    struct heap_birth birth;    /* of that object */
    char thread_name[LONGEST_THREAD_NAME]; /* if it is a label, or there is no managed frame */
    char type[LONGEST_TYPE_NAME];          /* of the object or exception */
    uint16_t landmarks[MOST_LANDMARKS];    /* from the outermost frame; see
                                              agent/samplers/stacks/landmarks.h */
    struct context_copy context;
    uint64_t removals; /* of code, before the walk; see agent/session/code_history.h */
    uint8_t frame_flags[DEEPEST_STACK]; /* enum jitunwind_frame_flags */
    uint64_t pcs[DEEPEST_STACK];        /* innermost first */
};

/* An address inside a frame's instruction: a return address, less one. */
static inline uint64_t sample_address(const struct sample *sample, uint32_t index)
{
    return sample->pcs[index] - !(sample->frame_flags[index] & JITUNWIND_FRAME_EXACT_PC);
}

/* wake is posted when samples pile up. */
void samples_start(sem_t *wake, bool needs_thread_names);

/* Which kinds are wanted now: those that have been enabled, less those that are paused. */
void samples_enable(unsigned kinds);
void samples_pause(unsigned kinds, bool is_paused);
/* For the worker: the kinds that have been paused at any moment since the last call. */
unsigned samples_take_pauses(void);
unsigned samples_wanted(void);

/* A sample with the calling thread's labels and no frames. While the queue is long it
 * returns NULL for most, and scales up the values of the rest. If it is full, they count as
 * dropped. */
struct sample *samples_claim(enum profile_kind kind, double first, double second);
void samples_submit(struct sample *sample);

/* Fills in the frames and the end. The options say only where to start, and how to read. */
void sample_walk(struct sample *sample, struct jitunwind_walk_options *options);
/* After a walk of the calling thread: fills in its id, and its name if that is needed. */
void sample_note_thread(struct sample *sample);
bool sample_needs_thread_name(const struct sample *sample);
/* The index of the innermost registered frame, or the depth. */
uint32_t sample_first_managed(const struct sample *sample);

void samples_drain(void (*take)(void *argument, const struct sample *sample), void *argument);
/* Of the slots that a backlog used, and that are free now. */
void samples_give_back_memory(void);
/* What was lost to a full queue since the last call. Returns whether anything was. */
bool samples_take_dropped(enum profile_kind kind, double values[MOST_VALUES]);
