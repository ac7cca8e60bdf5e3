#include "agent/samplers/cpu/fault_mask.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_int masked; /* the signal, or 0 */
static bool was_added;    /* by us, and not by the handler's owner */

/* Returns whether the mask had to change. */
static bool change_mask(int number, bool adds)
{
    struct sigaction action;
    if (!number || sigaction(SIGSEGV, NULL, &action) != 0 || !(action.sa_flags & SA_ONSTACK) ||
        sigismember(&action.sa_mask, number) == adds)
        return false;
    (adds ? sigaddset : sigdelset)(&action.sa_mask, number);
    return sigaction(SIGSEGV, &action, NULL) == 0;
}

void fault_mask_add(int number)
{
    if (number != masked)
        fault_mask_remove();
    masked = number;
    was_added |= change_mask(number, true);
}

void fault_mask_unblock(void)
{
    sigset_t set;
    sigemptyset(&set);
    if (masked && sigaddset(&set, masked) == 0)
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* `masked` stays, for the threads that are in the handler now. */
void fault_mask_remove(void)
{
    if (was_added)
        change_mask(masked, false);
    was_added = false;
}
