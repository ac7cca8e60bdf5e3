/* A CPU timer for each thread. It fires only while its thread runs, so it never interrupts a
 * blocked system call, and an idle thread costs nothing. A thread that cannot safely have one gets
 * none, and its time is counted as unsampled. */
#pragma once

#include "agent/samplers/cpu/ledger.h"
#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/session/thread_list.h"

enum { TIMER_BUCKETS = 1024 };

/* Any thread may call timers_add. The other functions are the worker's. */
struct timers {
    struct ledger *ledger;
    struct thread_list *list;
    const struct own_threads *own_threads;
    struct thread_stacks stacks;
    unsigned scanned_edition; /* of the list; 0 before the first scan */
    size_t last_count;
    int64_t scanned_at;

    pthread_mutex_t lock; /* over the rest */
    struct timed_thread *buckets[TIMER_BUCKETS];
    int64_t thread_count;
    int64_t timer_count;
    int64_t queue_share; /* how many of the user's queued signals this process may use */
    int timer_signal;    /* 0 while stopped */
    int64_t period;
    int64_t kernel_tick;
    bool counts_user_time;
    unsigned scan_number;
};

void timers_init(struct timers *timers, struct ledger *ledger, struct thread_list *list,
                 const struct own_threads *own_threads);
void timers_start(struct timers *timers, int signal_number, int64_t period_nanoseconds);
/* For a thread of the runtime's, which has an alternate stack. Does nothing before timers_start, or
 * after timers_stop. */
void timers_add(struct timers *timers, pid_t thread);
/* Finds the threads that no callback announces, and forgets those that ended. Returns whether it
 * should be called again soon. */
bool timers_scan(struct timers *timers);
/* Notes the CPU time that one of a thread's samples stands for. */
void timers_note_sample(struct timers *timers, pid_t thread, int64_t nanoseconds);
/* Finds the threads that have come to block the signal, given how much CPU time is missing. */
void timers_find_blockers(struct timers *timers, int64_t missing_nanoseconds);
void timers_stop(struct timers *timers);
