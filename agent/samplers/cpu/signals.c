#include "agent/samplers/cpu/signals.h"

#include <errno.h>
#include <stddef.h>
#include <unistd.h>

enum { SIGNALS_TRIED = 8 };

static signal_handler *our_handler;

static bool install(int number)
{
    /* An alternate stack has room for one handler. Blocking a fault would turn it into a kill. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGSYS, SIGTRAP};
    struct sigaction ours = {.sa_sigaction = our_handler,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    struct sigaction theirs;
    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&ours.sa_mask, faults[i]);
    return sigaction(number, NULL, &theirs) == 0 && theirs.sa_handler == SIG_DFL &&
           sigaction(number, &ours, NULL) == 0;
}

/* The first two are ignored by default, so a program that resets them only loses some samples. One
 * that resets real-time signals is ended anyway, by the first of them, which the runtime uses. */
int signals_claim(signal_handler *handler)
{
    our_handler = handler;
    if (install(SIGURG))
        return SIGURG;
    if (install(SIGWINCH))
        return SIGWINCH;
    for (int number = SIGRTMIN + SIGNALS_TRIED; number > SIGRTMIN; number--) {
        if (install(number))
            return number;
    }
    return 0;
}

bool signals_is_ours(int number)
{
    struct sigaction current;
    return sigaction(number, NULL, &current) == 0 && current.sa_sigaction == our_handler;
}

/* We took only a signal whose action was the default. A later owner may call us with its own. */
void signals_pass_on(int number)
{
    int saved_errno = errno;
    /* The default action of a namespace's first process is none. */
    if (number >= SIGRTMIN && signals_is_ours(number) && getpid() != 1) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        kill(getpid(), number);
    }
    errno = saved_errno;
}
