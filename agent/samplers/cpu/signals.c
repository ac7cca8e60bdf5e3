#include "agent/samplers/cpu/signals.h"

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

enum { SIGNALS_TRIED = 8 };

static bool install(int number, signal_handler *handler)
{
    /* Other signals are blocked, since an alternate stack has room for only one handler. Faults
     * are not, because a fault that is blocked kills the process. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGSYS, SIGTRAP};
    struct sigaction ours = {.sa_sigaction = handler,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    struct sigaction theirs;
    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&ours.sa_mask, faults[i]);
    return sigaction(number, NULL, &theirs) == 0 && theirs.sa_handler == SIG_DFL &&
           sigaction(number, &ours, NULL) == 0;
}

/* SIGURG and SIGWINCH are ignored by default, so a program that resets them only loses some
 * samples. A program that resets real-time signals is ended anyway by SIGRTMIN, which the runtime
 * uses. */
int signals_claim(signal_handler *handler)
{
    if (install(SIGURG, handler))
        return SIGURG;
    if (install(SIGWINCH, handler))
        return SIGWINCH;
    for (int number = SIGRTMIN + SIGNALS_TRIED; number > SIGRTMIN; number--) {
        if (install(number, handler))
            return number;
    }
    return 0;
}

bool signals_is_ours(int number, signal_handler *handler)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_sigaction == handler;
}

/* We took only a signal whose action was the default. A later owner may call us with its own. */
void signals_pass_on(int number, signal_handler *handler)
{
    int saved_errno = errno;
    /* For the first process of a PID namespace, the default action is to ignore a signal. */
    if (number >= SIGRTMIN && signals_is_ours(number, handler) && getpid() != 1) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        kill(getpid(), number);
    }
    errno = saved_errno;
}
