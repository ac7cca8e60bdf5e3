/* A raw sample: a stack of addresses with its labels, before anything has been named. The functions
 * here are signal-safe. */
#pragma once

#include "agent/session/activity.h"
#include "agent/session/async_callers.h"
#include "agent/session/runtime.h"
#include "agent/session/thread_labels.h"
#include "base/process.h"

#include <jitunwind.h>

enum { DEEPEST_STACK = 1024, MOST_LANDMARKS = 128, LONGEST_TYPE_NAME = 512 };

struct agent;

struct sample {
    enum profile_kind kind;
    enum jitunwind_end end;
    uint32_t depth;
    bool is_wanted;     /* by its own type of profile, and not only by wall time or the live heap */
    bool lacks_callees; /* only the outer frames are known, because the thread waits for a CPU */
    pid_t thread;
    uint32_t landmark_count;
    int64_t time;               /* by the monotonic clock, or 0 unless the window keeps times */
    long system_call;           /* the one that a blocked thread is in, or -1 */
    double values[MOST_VALUES]; /* what it stands for, such as several periods after an overrun */
    void *handle;               /* a weak handle to the allocated object, or NULL */
    struct heap_birth birth;    /* of that object */
    char thread_name[LONGEST_THREAD_NAME]; /* set if it is a label, or there is no managed frame */
    char type[LONGEST_TYPE_NAME];          /* of the object or exception */
    uint16_t landmarks[MOST_LANDMARKS];    /* from the outermost frame; see landmarks.h */
    struct thread_activity activity;
    struct labels_copy labels;
    uint64_t removals;                  /* of code, before the walk; see code_history.h */
    uint8_t frame_flags[DEEPEST_STACK]; /* enum jitunwind_frame_flags */
    uint64_t pcs[DEEPEST_STACK];        /* innermost first */
    struct async_trace async;
};

/* An address inside a frame's instruction. For a caller, that is its return address less one. */
static inline uint64_t sample_address(const struct sample *sample, uint32_t index)
{
    return sample->pcs[index] - !(sample->frame_flags[index] & JITUNWIND_FRAME_EXACT_PC);
}

/* Claims a sample from the queue, as queue_claim does, and gives it the calling thread's labels. */
struct sample *sample_begin(struct agent *agent, enum profile_kind kind, double first,
                            double second);
/* Fills in the frames and the end. The options say only where to start, and how to read memory. */
void sample_walk(const struct agent *agent, struct sample *sample,
                 struct jitunwind_walk_options *options);
/* After a walk of the calling thread, fills in its id, and its name if that is needed. */
void sample_note_thread(const struct agent *agent, struct sample *sample);
bool sample_needs_thread_name(const struct agent *agent, const struct sample *sample);
/* Returns the index of the innermost registered frame, or the depth if there is none. */
uint32_t sample_first_managed(const struct sample *sample);
