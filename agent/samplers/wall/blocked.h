/* The stack of a thread that is not on a CPU, taken without a signal. For the worker alone. */
#pragma once

#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/samplers/wall/leaf.h"
#include "agent/samplers/wall/runnable.h"
#include "agent/session/agent.h"

enum { COPIED_PAGE = 4096 };

/* Set `agent`, and zero the rest. */
struct blocked_reader {
    struct agent *agent;
    struct thread_stacks stacks;
    struct leaf_cache leaves;
    struct runnable runnable;
    struct landmark_buffer landmarks;
    /* A thread may end at any moment, so its stack is only ever copied by the kernel. */
    struct {
        uint64_t address;
        uint8_t bytes[COPIED_PAGE];
    } page;
    bool has_checked_registers;
    bool shows_our_registers;
};

enum thread_state {
    THREAD_RUNNING, /* or ready to */
    THREAD_WAITING, /* on a lock, a condition or the clock */
    THREAD_IN_IO,   /* or any other system call */
    THREAD_STALLED, /* outside any call, as in a page fault */
    THREAD_UNKNOWN, /* the kernel does not say */
};

/* Fills in the sample's frames, labels and thread, and returns whether it could. For a running
 * thread the frames are a guess. They are good only if the thread's CPU clock has stood still
 * meanwhile. The caller keeps `top` for each thread, and starts it as 0. */
bool blocked_sample(struct blocked_reader *reader, pid_t thread, uint64_t *top,
                    enum thread_state *state, struct sample *sample);
