#include "agent/samplers/stacks/landmarks.h"

#include "base/peek.h"

#include <sys/auxv.h>

enum { WORD = sizeof(uint64_t) };

/* The kernel puts those bytes on the stack, above everything that the program does. */
uint64_t landmarks_top_of_first_thread(void)
{
    return getauxval(AT_RANDOM) & -(uint64_t)WORD;
}

void landmarks_find(struct landmark_buffer *buffer, struct sample *sample, uint64_t top,
                    uint64_t sp)
{
    size_t size = (top - sp) / WORD < LANDMARK_REACH ? (top - sp) / WORD : LANDMARK_REACH;
    sample->landmark_count = 0;
    if (sample->end != JITUNWIND_END_COMPLETE || sp >= top ||
        atomic_exchange(&buffer->is_busy, true))
        return;
    bool is_copied = peek_process_at_once(top - size * WORD, buffer->words, size * WORD);
    for (size_t place = 1; is_copied && place <= size && sample->landmark_count < MOST_LANDMARKS &&
                           sample->landmark_count + 1 < sample->depth;
         place++) {
        if (landmark_holds(buffer->words[size - place],
                           sample->pcs[sample->depth - 1 - sample->landmark_count]))
            sample->landmarks[sample->landmark_count++] = (uint16_t)place;
    }
    buffer->is_busy = false;
}
