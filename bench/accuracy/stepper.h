/* Single-stepping a thread from inside its own process, with no ptrace, so that it also works under
 * user-mode QEMU. The program's code is never changed. Signal handlers are stepped too. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct stepper_client {
    /* Called in a signal handler before each instruction; returns whether to go on. If a signal has
     * just interrupted the program, context is at its handler's entry and interrupted is set. */
    bool (*observe)(ucontext_t *context, const ucontext_t *interrupted);
    /* Stepping has ended: observe said so, or the program is about to exit or to crash. */
    void (*on_stop)(void);
    /* observe has caused a fault, aborted or, if is_hung, taken too long. It must not return. */
    void (*on_fault)(bool is_hung);
    /* For programs whose stacks may be small. Their own alternate stack is then never installed. */
    bool needs_own_stack;
};

/* From now on, a thread that sends itself SIGTRAP is stepped. One at a time may. */
void stepper_install(const struct stepper_client *client);
void stepper_step_this_thread(void);
