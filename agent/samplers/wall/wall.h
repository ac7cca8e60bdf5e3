/* The wall-time sampler. In each round it inspects every thread, and charges the time since the
 * last inspection to what the thread is doing now: the stack that it is blocked in, the stack in
 * which it waits for a CPU, or else its next CPU sample. It sends no signal, so it interrupts no
 * system call.
 *
 * The same rounds find waits for locks that send no events, for the lock profile. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool wall_sampler_add(struct session *session);
