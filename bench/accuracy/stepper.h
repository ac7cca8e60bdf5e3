/* Single-steps a thread from inside its own process. It uses no ptrace, so it also works under
 * user-mode QEMU. It never changes the program's code, and it steps signal handlers too. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct stepper_client {
    /* Called in a signal handler before each instruction; returns whether to go on. If a signal has
     * just interrupted the program, context is at its handler's entry and interrupted is set. */
    bool (*observe)(ucontext_t *context, const ucontext_t *interrupted);
    /* Called when stepping ends, either because observe returned false or because the program is
     * about to exit or crash. */
    void (*on_stop)(void);
    /* Called when observe has faulted or aborted, or has taken too long (is_hung). It must not
     * return. */
    void (*on_fault)(bool is_hung);
    /* Set this if the program's stacks may be small. The stepper then runs on its own alternate
     * signal stack, and does not let the program install another. */
    bool needs_own_stack;
};

/* After this call, a thread that sends itself SIGTRAP is stepped. Only one thread can be stepped at
 * a time. */
void stepper_install(const struct stepper_client *client);
void stepper_step_this_thread(void);
