/* The CPU sampler. Each thread has a timer on its own CPU time, whose signal takes a sample; see
 * timers.h and handler.h. The time that no sample stands for goes to a cause; see ledger.h. The
 * wall sampler needs these samples too. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory or no free signal. is_whole_life is false
 * for an attach. */
bool cpu_sampler_add(struct session *session, bool is_whole_life);

/* A runtime calls this on a thread that throws an exception; fault_mask.h says why. */
void cpu_sampler_note_throw(struct agent *agent);
/* Undoes the change to the runtime's handler for faults, in the child of a fork. */
void cpu_sampler_leave_child(struct agent *agent);
