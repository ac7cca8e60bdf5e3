/* The ledger holds the CPU profile to the process's own CPU clock. It adds up the time that signals
 * have stood for, and the time that has no stack but a known cause. Whatever else the clock shows
 * is missing, and the caller must find a cause for it. It is for the worker, and counts
 * nanoseconds. */
#pragma once

#include "agent/samplers/cpu/handler.h"
#include "agent/session/own_threads.h"
#include "base/vector.h"
#include "profile/model/unsampled.h"

struct thread_identity {
    pid_t id; /* 0 if the thread is not known */
    char name[LONGEST_THREAD_NAME];
};

struct unsampled_time {
    struct thread_identity thread;
    enum unsampled_cause cause;
    int64_t nanoseconds;
};

struct ledger {
    struct cpu_signal *signal;
    const struct own_threads *own_threads;
    struct VECTOR(struct unsampled_time) unsampled; /* that has not been taken yet */
    int64_t without_thread[UNSAMPLED_CAUSES];       /* the same, where the thread is not known */
    struct late_thread *late_threads;
    int64_t explained; /* all that has had a cause, or is waiting for a late thread's sample */
    /* The clocks' readings, up to which each kind of time has been counted. */
    int64_t used_counted;
    int64_t own_counted;
    int64_t kernel_counted; /* -1 if the timers count time in the kernel too */
};

/* If the profile is of the process's whole life, the time so far is counted as start-up. */
void ledger_open(struct ledger *ledger, struct cpu_signal *signal,
                 const struct own_threads *own_threads, bool is_whole_life);
/* Counts time as unsampled. The thread is NULL if it is not known. */
void ledger_add(struct ledger *ledger, const struct thread_identity *thread,
                enum unsampled_cause cause, int64_t nanoseconds);
/* Counts the time of the agent's own threads, kernel time that the timers leave out, and the time
 * of signals that found no room on the stack. */
void ledger_count_known_causes(struct ledger *ledger);
/* Sampling is random, so the result may be a few periods below zero. */
int64_t ledger_missing(const struct ledger *ledger);
/* Gives all of the missing time one cause. */
void ledger_explain_rest(struct ledger *ledger, enum unsampled_cause cause);

/* Returns what the process has used since the last call, or since the profile began. */
int64_t ledger_take_used(struct ledger *ledger);
/* Removes one entry of unsampled time, and returns false if there is none. */
bool ledger_take_unsampled(struct ledger *ledger, struct unsampled_time *time);

/* A late thread used CPU time before a scan found it. Its timer cannot make that up, because one
 * that is set in the past fires at once and could interrupt a system call. So the time waits here
 * for the thread's first sample. */
void late_threads_add(struct ledger *ledger, const struct thread_identity *thread,
                      int64_t nanoseconds);
/* Returns the time that the thread's first sample should stand for too. */
int64_t late_threads_take(struct ledger *ledger, pid_t thread);
/* Counts as unsampled the time of the threads that had no sample soon enough, or else of all. */
void late_threads_give_up(struct ledger *ledger, bool on_all);
