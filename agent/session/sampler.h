/* A source of samples, as its session sees it. agent/samplers/ has the implementations. */
#pragma once

#include "agent/session/sample.h"
#include "profile/model/profile.h"

/* An implementation puts this first in a struct of its own. Only `destroy` is required. The worker
 * thread makes the calls, in the order of the fields, apart from thread_started. */
struct sampler {
    struct sampler *next;

    /* Does any work that is due, and returns the monotonic time at which to be called again. It is
     * called on every turn of the worker, so it may be called sooner. */
    int64_t (*poll)(struct sampler *sampler);
    /* May add to what a sample from the queue stands for, before its stack is named. */
    void (*weigh)(struct sampler *sampler, const struct sample *sample, double values[MOST_VALUES]);
    /* Sees each sample from the queue, with its named stack. */
    void (*take)(struct sampler *sampler, const struct sample *sample, const struct stack *stack);
    /* Stops sampling. One more window may be closed afterwards. */
    void (*stop)(struct sampler *sampler);
    /* Adds what is outstanding to the window. It is the last window if the process may end now. */
    void (*close_window)(struct sampler *sampler, bool is_last);
    /* Copies the locations that it holds from the old catalog to the window's new one. */
    void (*move_stacks)(struct sampler *sampler, const struct catalog *old);
    void (*destroy)(struct sampler *sampler);

    /* The runtime has started a thread, whose stack has room for a signal. From any thread. */
    void (*thread_started)(struct sampler *sampler, pid_t id);
};
