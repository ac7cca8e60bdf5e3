/* Keeping the timers' signal out of the runtime's handler for faults.
 *
 * That handler moves to the thread's own stack, and leaves the fault's context on the alternate
 * one, where our signal would overwrite it. So our signal is masked while it runs. It never returns
 * from a fault that becomes an exception, and the signal is unblocked when that is thrown. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct fault_mask {
    atomic_int masked; /* the signal, or 0 */
    bool was_added;    /* by us, and not by the handler's owner */
};

/* Call this again now and then, since another library may have put its own handler in front. */
void fault_mask_add(struct fault_mask *mask, int number);
void fault_mask_remove(struct fault_mask *mask);
/* Call this on the thread that throws. */
void fault_mask_unblock(struct fault_mask *mask);
