/* A sample's landmarks are the places on its thread's stack where its return addresses lay. Later,
 * they tell whether a thread whose registers are out of reach is inside the same calls; see
 * agent/samplers/wall/runnable.h. */
#pragma once

#include "agent/session/sample.h"

/* Places count in words, down from a top that is at the same distance in every thread's stack. */
enum { LANDMARK_REACH = 4096 };

/* Room for a copy of a stack, which is too large for a signal handler's own. Start from {0}. */
struct landmark_buffer {
    atomic_bool is_busy;
    uint64_t words[LANDMARK_REACH];
};

/* Returns the top for the process's first thread. For any other it is the thread's descriptor. */
uint64_t landmarks_top_of_first_thread(void);

/* Fills in a walked sample's landmarks. It finds none while another call is using the buffer. It is
 * signal-safe.
 */
void landmarks_find(struct landmark_buffer *buffer, struct sample *sample, uint64_t top,
                    uint64_t sp);

/* A return address on the stack may be signed. */
static inline bool landmark_holds(uint64_t word, uint64_t pc)
{
    enum { SIGNATURE_BITS = 16 };
    return (word ^ pc) << SIGNATURE_BITS == 0;
}
