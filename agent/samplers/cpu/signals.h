/* Owning a signal for the timers, in a process where others may want it too. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum { OUR_TIMERS = 0x6a697475 }; /* the value that they send */

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* Installs the handler for a signal that has no owner. Returns that signal, or 0. The handler runs
 * on the thread's alternate stack if it has one, and no other handler interrupts it. */
int signals_claim(signal_handler *handler);
bool signals_is_ours(int number, signal_handler *handler);

/* These two are for the handler. */
static inline bool signals_is_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_int == OUR_TIMERS;
}

/* Gives a signal from anyone else the effect that it would have had without us. */
void signals_pass_on(int number, signal_handler *handler);
