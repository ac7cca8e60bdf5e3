/* The handler of the CPU timers' signal, which takes a sample of the thread that it runs on. */
#pragma once

#include "agent/samplers/cpu/alternate_stack.h"
#include "agent/samplers/cpu/fault_mask.h"
#include "agent/samplers/stacks/landmarks.h"

/* All that the handler needs, which it finds as the_agent.cpu_signal. A signal may still be on its
 * way when a session ends, so this is never freed, and the next session takes it over. */
struct cpu_signal {
    int number;     /* 0 if no signal could be had */
    int64_t period; /* in nanoseconds of a thread's CPU time */
    pid_t first_thread;
    uint64_t top_of_first_thread;
    /* Relaxed, since they are only sums: the CPU time that signals have stood for, and that which
     * could not be sampled for lack of stack. */
    _Atomic int64_t signalled;
    _Atomic int64_t without_room;
    struct provided_stack *_Atomic alternate_stacks;
    struct fault_mask fault_mask;
    struct landmark_buffer landmarks;
};

void cpu_handle_signal(int number, siginfo_t *info, void *context);
