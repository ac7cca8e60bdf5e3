#include "agent/samplers/cpu/fault_mask.h"

#include <pthread.h>
#include <signal.h>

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

void fault_mask_add(struct fault_mask *mask, int number)
{
    if (number != mask->masked)
        fault_mask_remove(mask);
    mask->masked = number;
    mask->was_added |= change_mask(number, true);
}

void fault_mask_unblock(struct fault_mask *mask)
{
    sigset_t set;
    sigemptyset(&set);
    if (mask->masked && sigaddset(&set, mask->masked) == 0)
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* `masked` stays, for the threads that are in the handler now. */
void fault_mask_remove(struct fault_mask *mask)
{
    if (mask->was_added)
        change_mask(mask->masked, false);
    mask->was_added = false;
}
