/* Where on its thread's stack a sample's return addresses lay. Later, those places tell whether a
 * thread whose registers are out of reach is inside the same calls; see
 * agent/samplers/wall/runnable.h. */
#pragma once

#include "agent/session/queue.h"

/* Places count in words, down from a top that is at the same distance in every thread's stack. */
enum { LANDMARK_REACH = 4096 };

/* The top for the process's first thread. For any other it is the thread's descriptor. */
uint64_t landmarks_top_of_first_thread(void);

/* Fills in a walked sample's landmarks. It finds none while another call is under way. Signal-safe.
 */
void landmarks_find(struct sample *sample, uint64_t top, uint64_t sp);

/* A return address on the stack may be signed. */
static inline bool landmark_holds(uint64_t word, uint64_t pc)
{
    enum { SIGNATURE_BITS = 16 };
    return (word ^ pc) << SIGNATURE_BITS == 0;
}
