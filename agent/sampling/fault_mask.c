#include "sampling/fault_mask.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_int masked; /* the signal, or 0 */

static void change_mask(int number, bool adds)
{
    struct sigaction action;
    if (number && sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_flags & SA_ONSTACK) {
        (adds ? sigaddset : sigdelset)(&action.sa_mask, number);
        sigaction(SIGSEGV, &action, NULL);
    }
}

void fault_mask_add(int number)
{
    change_mask(atomic_exchange(&masked, number), false);
    change_mask(number, true);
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
    change_mask(masked, false);
}
