/* The root of all of the agent's state.
 *
 * A process can be profiled several times, by one attach after another, and each time has a `struct
 * session` of its own. What is here outlives those sessions. Signal handlers, the runtime's
 * callbacks and the application's calls can come at any moment, so they use only this object, which
 * is never freed. They reach the session only under session_lock.
 */
#pragma once

#include "agent/session/activity.h"
#include "agent/session/application.h"
#include "agent/session/code_history.h"
#include "agent/session/health.h"
#include "agent/session/own_threads.h"
#include "agent/session/pauses.h"
#include "agent/session/queue.h"
#include "agent/session/termination.h"

struct agent {
    pthread_mutex_t session_lock;
    struct session *session; /* NULL between sessions */
    /* Another thread may leave a function here, which the worker takes and calls on its next turn.
     */
    void (*_Atomic errand)(struct session *session);
    _Atomic pid_t owner; /* the process that has started a session, or 0 */
    /* In the child of a fork, the agent's threads are gone, and they may have held any lock. */
    bool is_forked_child;
    bool has_exit_handler;
    bool labels_threads;           /* a copy of the session's setting, for the signal handler */
    bool keeps_times;              /* a copy of the window's, likewise */
    struct runtime *async_runtime; /* set while a session wants async callers; it is never freed */
    unsigned async_kinds;          /* the kinds of sample that get async callers */
    _Atomic int64_t time_in_handler; /* in nanoseconds; relaxed, since it is only a sum */

    struct own_threads threads;
    struct code_history code;
    struct thread_labels labels;
    struct activity activity;
    struct pause_ring pauses;
    struct application application;
    struct health health;
    struct termination_watch termination;
    struct sample_queue queue;

    /* Later directories define these. Each is allocated when it is first needed, and then stays. */
    struct cpu_signal *_Atomic cpu_signal;
    struct clr_profiler *clr_profiler;
};

/* The agent's only mutable global. It is named only where no argument can be passed: in signal
 * handlers, exit and fork handlers, and exported functions. */
extern struct agent the_agent;
