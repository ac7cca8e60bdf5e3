/* The ways in which a process can end without a shutdown callback: a crash, and SIGTERM, SIGINT,
 * SIGQUIT or SIGHUP where they are left to the runtime or to the default action. Each is held back
 * while the worker writes the profile, for two seconds at most, and then takes its course. */
#pragma once

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum termination { TERMINATION_NONE, TERMINATION_BY_SIGNAL, TERMINATION_BY_CRASH };
enum crash { CRASH_NONE, CRASH_PENDING, CRASH_WRITTEN };
enum { WATCHED_COUNT = 4 };

/* The handlers find this as the_agent.termination. Start from {0}. */
struct termination_watch {
    struct watched {
        int number;
        struct sigaction previous;
        struct sigaction ours;
        int deadline; /* a timer that sends the signal again if the worker is stuck */
        atomic_bool is_watched;
        atomic_bool is_pending;
    } watched[WATCHED_COUNT];
    sem_t *wake_worker;
    pid_t owner;
    atomic_bool is_stopped;
    _Atomic enum crash crash;
    _Atomic int64_t crash_deadline;
    bool is_intercepted; /* the runtime's calls of sigaction come to us */
    int (*next_sigaction)(int number, const struct sigaction *action, struct sigaction *old);
};

/* `runtime` is any address in the runtime's library. */
void termination_start(struct termination_watch *watch, sem_t *wake, const void *runtime);
/* Sends any signal that is held back, and gives the signals back to their owners. */
void termination_stop(struct termination_watch *watch);
/* The worker asks this on each turn. If something is pending, it writes the profile and proceeds.
 */
enum termination termination_pending(struct termination_watch *watch);
void termination_proceed(struct termination_watch *watch);
