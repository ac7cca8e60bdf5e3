#include "agent/samplers/wall/runnable.h"

#include "base/peek.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    /* A call that has returned leaves its frames behind. So a known stack may be the true one even
     * if it fits this many frames fewer than the best. */
    STALE_FRAMES = 3,
    /* On ARM64 the innermost return address may be only in a register. */
    FRAMES_WITHOUT_LANDMARK = 2,
};

struct known_stack {
    uint64_t hash;
    uint64_t last_used;
    uint32_t sightings;
    uint32_t depth; /* of the frames that are kept, from the outermost */
    uint32_t landmark_count;
    bool is_whole;
    struct {
        uint64_t pc;
        uint16_t place;
        uint8_t flags;
    } frames[];
};

/* The innermost frame's exact instruction makes no difference. */
static uint64_t hash_of(const struct sample *sample)
{
    enum { MULTIPLIER = 1000003 };
    uint64_t hash = sample->landmark_count;
    for (uint32_t i = 1; i < sample->depth; i++)
        hash = hash * MULTIPLIER + sample->pcs[i];
    for (uint32_t i = 0; i < sample->landmark_count; i++)
        hash = hash * MULTIPLIER + sample->landmarks[i];
    return hash;
}

static bool recognize(struct runnable *runnable, const struct sample *sample)
{
    uint64_t hash = hash_of(sample);
    for (size_t i = 0; i < MOST_KNOWN_STACKS && runnable->all[i]; i++) {
        if (runnable->all[i]->hash != hash)
            continue;
        runnable->all[i]->sightings += runnable->all[i]->sightings < UINT32_MAX;
        runnable->all[i]->last_used = ++runnable->uses;
        /* Each callee of an indirect call should get its share. */
        if (runnable->all[i]->is_whole) {
            runnable->all[i]->frames[runnable->all[i]->depth - 1].pc = sample->pcs[0];
            runnable->all[i]->frames[runnable->all[i]->depth - 1].flags = sample->frame_flags[0];
        }
        return true;
    }
    return false;
}

void runnable_remember(struct runnable *runnable, const struct sample *sample)
{
    bool is_whole = sample->depth - sample->landmark_count <= FRAMES_WITHOUT_LANDMARK;
    uint32_t depth = is_whole ? sample->depth : sample->landmark_count;
    if (sample->landmark_count == 0 || recognize(runnable, sample))
        return;
    struct known_stack *known = malloc(sizeof *known + depth * sizeof *known->frames);
    if (!known)
        return;
    *known = (struct known_stack){hash_of(sample), ++runnable->uses,       1,
                                  depth,           sample->landmark_count, is_whole};
    for (uint32_t i = 0; i < depth; i++) {
        known->frames[i].pc = sample->pcs[sample->depth - 1 - i];
        known->frames[i].flags = sample->frame_flags[sample->depth - 1 - i];
        known->frames[i].place = i < sample->landmark_count ? sample->landmarks[i] : 0;
    }
    size_t oldest = 0;
    for (size_t i = 1; i < MOST_KNOWN_STACKS && runnable->all[oldest]; i++)
        oldest = !runnable->all[i] || runnable->all[i]->last_used < runnable->all[oldest]->last_used
                     ? i
                     : oldest;
    free(runnable->all[oldest]);
    runnable->all[oldest] = known;
}

static bool holds(struct stack_copy *copy, size_t place, uint64_t pc)
{
    enum { STEP = 512 };
    while (copy->size < place) {
        size_t size = copy->size + STEP;
        if (!peek_process(copy->top - size * sizeof(uint64_t), copy->words + LANDMARK_REACH - size,
                          STEP * sizeof(uint64_t)))
            return false;
        copy->size = size;
    }
    return landmark_holds(copy->words[LANDMARK_REACH - place], pc);
}

static uint32_t frames_that_fit(struct stack_copy *copy, const struct known_stack *known)
{
    uint32_t count = 0;
    while (count < known->landmark_count &&
           holds(copy, known->frames[count].place, known->frames[count].pc))
        count++;
    return count;
}

/* Draws one of the whole stacks that fit, weighted by how often each was seen, or returns NULL. */
static struct known_stack *draw(struct runnable *runnable, const uint32_t fits[MOST_KNOWN_STACKS],
                                uint32_t best_fit)
{
    struct known_stack *drawn = NULL;
    double sightings = 0;
    for (size_t i = 0; i < MOST_KNOWN_STACKS && runnable->all[i]; i++) {
        if (!runnable->all[i]->is_whole || fits[i] < runnable->all[i]->landmark_count ||
            fits[i] + STALE_FRAMES < best_fit)
            continue;
        sightings += runnable->all[i]->sightings;
        if (random_fraction() * sightings < runnable->all[i]->sightings)
            drawn = runnable->all[i];
    }
    return drawn;
}

bool runnable_guess(struct runnable *runnable, uint64_t top, struct sample *sample)
{
    uint32_t fits[MOST_KNOWN_STACKS] = {0};
    size_t best = 0;
    runnable->copy.top = top;
    runnable->copy.size = 0;
    for (size_t i = 0; i < MOST_KNOWN_STACKS && runnable->all[i]; i++) {
        fits[i] = frames_that_fit(&runnable->copy, runnable->all[i]);
        best = fits[i] > fits[best] ? i : best;
    }
    if (fits[best] == 0)
        return false;
    struct known_stack *drawn = draw(runnable, fits, fits[best]);
    struct known_stack *known = drawn ? drawn : runnable->all[best];
    known->last_used = ++runnable->uses;
    sample->depth = drawn ? drawn->depth : fits[best];
    for (uint32_t i = 0; i < sample->depth; i++) {
        sample->pcs[sample->depth - 1 - i] = known->frames[i].pc;
        sample->frame_flags[sample->depth - 1 - i] = known->frames[i].flags;
    }
    sample->frame_flags[0] |= JITUNWIND_FRAME_GUESSED;
    sample->end = JITUNWIND_END_COMPLETE;
    sample->system_call = -1;
    sample->lacks_callees = !drawn;
    sample->landmark_count = 0;
    return true;
}

void runnable_free(struct runnable *runnable)
{
    for (size_t i = 0; i < MOST_KNOWN_STACKS; i++) {
        free(runnable->all[i]);
        runnable->all[i] = NULL;
    }
}
