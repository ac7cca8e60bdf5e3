/* The queue is a set of slots, and two bitmaps say which are claimed and which are ready. The
 * lowest free slot is used first, so only as much memory is touched as the load needs.
 *
 * The worker has one thread's share of the CPU, so no length of queue is sure to be enough. The
 * later slots therefore keep a falling share of what comes, with weights to match. */
#include "agent/session/queue.h"

#include "agent/session/code_history.h"
#include "agent/session/own_threads.h"
#include "base/random.h"
#include "profile/model/limits.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WORD_BITS = 64, QUEUE_WORDS = 8, WAKE_AT = 32, KEPT_IN_FULL = 256, HALVED_EVERY = 16 };

static struct sample slots[QUEUE_WORDS * WORD_BITS];
static _Atomic uint64_t claimed[QUEUE_WORDS];
static _Atomic uint64_t ready[QUEUE_WORDS];
static uint64_t drained[QUEUE_WORDS]; /* since memory was last given back; the worker's */
static sem_t *wake_worker;
static bool names_threads;
/* Relaxed: counts, and switches that may take a moment to be seen. */
static _Atomic uint64_t dropped[PROFILE_KINDS][MOST_VALUES];
static atomic_uint enabled;
static atomic_uint paused;
static atomic_uint paused_lately;

static uint64_t bit_of(int slot)
{
    return UINT64_C(1) << (slot % WORD_BITS);
}

static int claim(void)
{
    for (int word = 0; word < QUEUE_WORDS; word++) {
        uint64_t taken = atomic_load_explicit(&claimed[word], memory_order_relaxed);
        while (~taken) {
            int slot = word * WORD_BITS + __builtin_ctzll(~taken);
            /* Acquire: the worker has finished reading the slot. */
            taken = atomic_fetch_or_explicit(&claimed[word], bit_of(slot), memory_order_acquire);
            if (!(taken & bit_of(slot)))
                return slot;
        }
    }
    return -1;
}

static void release(int slot)
{
    atomic_fetch_and_explicit(&claimed[slot / WORD_BITS], ~bit_of(slot), memory_order_release);
}

/* How many samples the one in a slot stands for. */
static double weight_of(int slot)
{
    return slot < KEPT_IN_FULL ? 1 : 2 << (slot - KEPT_IN_FULL) / HALVED_EVERY;
}

void sample_walk(struct sample *sample, struct jitunwind_walk_options *options)
{
    struct jitunwind_stack stack = {sizeof stack, sample->pcs, sample->frame_flags, DEEPEST_STACK,
                                    0};
    options->struct_size = sizeof *options;
    sample->removals = registered_removals();
    sample->end = (enum jitunwind_end)jitunwind_capture(options, &stack);
    sample->depth = stack.depth;
    sample->landmark_count = 0;
    sample->lacks_callees = false;
}

uint32_t sample_first_managed(const struct sample *sample)
{
    uint32_t index = 0;
    while (index < sample->depth && !(sample->frame_flags[index] & JITUNWIND_FRAME_REGISTERED))
        index++;
    return index;
}

bool sample_needs_thread_name(const struct sample *sample)
{
    return names_threads || sample_first_managed(sample) == sample->depth;
}

void sample_note_thread(struct sample *sample)
{
    sample->thread = current_thread_id();
    if (sample_needs_thread_name(sample))
        prctl(PR_GET_NAME, sample->thread_name);
}

void samples_start(sem_t *wake, bool needs_thread_names)
{
    names_threads = needs_thread_names;
    wake_worker = wake;
}

void samples_enable(unsigned kinds)
{
    /* Release: whoever takes a sample sees what samples_start set. */
    atomic_store_explicit(&enabled, kinds, memory_order_release);
}

void samples_pause(unsigned kinds, bool is_paused)
{
    unsigned before = is_paused ? atomic_fetch_or_explicit(&paused, kinds, memory_order_relaxed)
                                : atomic_fetch_and_explicit(&paused, ~kinds, memory_order_relaxed);
    atomic_fetch_or_explicit(&paused_lately, before, memory_order_relaxed);
}

unsigned samples_wanted(void)
{
    return atomic_load_explicit(&enabled, memory_order_acquire) &
           ~atomic_load_explicit(&paused, memory_order_relaxed);
}

unsigned samples_take_pauses(void)
{
    return atomic_exchange_explicit(&paused_lately, 0, memory_order_relaxed) |
           atomic_load_explicit(&paused, memory_order_relaxed);
}

struct sample *samples_claim(enum profile_kind kind, double first, double second)
{
    int slot = claim();
    if (slot < 0) {
        atomic_fetch_add_explicit(&dropped[kind][0], (uint64_t)(first + 0.5), memory_order_relaxed);
        atomic_fetch_add_explicit(&dropped[kind][1], (uint64_t)second, memory_order_relaxed);
        return NULL;
    }
    double weight = weight_of(slot);
    if (weight > 1 && random_fraction() * weight >= 1) {
        release(slot);
        limits_count(LIMIT_BACKLOG, samples_counted_as(kind, first));
        return NULL;
    }
    struct sample *sample = &slots[slot];
    sample->kind = kind;
    sample->is_wanted = samples_wanted() & KIND_BIT(kind);
    sample->values[0] = weight * first;
    sample->values[1] = weight * second;
    sample->handle = NULL;
    sample->system_call = -1;
    sample->thread_name[0] = '\0';
    sample->type[0] = '\0';
    context_copy_current(&sample->context);
    return sample;
}

void samples_submit(struct sample *sample)
{
    int slot = (int)(sample - slots);
    /* Release: the sample is whole before the worker sees it. */
    atomic_fetch_or_explicit(&ready[slot / WORD_BITS], bit_of(slot), memory_order_release);
    if (slot % WAKE_AT == WAKE_AT - 1)
        sem_post(wake_worker);
}

void samples_drain(void (*take)(void *argument, const struct sample *sample), void *argument)
{
    for (int word = 0; word < QUEUE_WORDS; word++) {
        /* These pair with the release in samples_submit and the acquire in claim. */
        uint64_t full = atomic_exchange_explicit(&ready[word], 0, memory_order_acquire);
        drained[word] |= full;
        for (; full; full &= full - 1) {
            int slot = word * WORD_BITS + __builtin_ctzll(full);
            take(argument, &slots[slot]);
            release(slot);
        }
    }
}

static void discard_pages(int first, int end)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t from = ((uintptr_t)(slots + first) + page - 1) & -page;
    uintptr_t to = (uintptr_t)(slots + end) & -page;
    if (from < to)
        madvise((void *)from, to - from, MADV_DONTNEED);
}

void samples_give_back_memory(void)
{
    drained[0] &= ~(bit_of(WAKE_AT) - 1); /* those are in use all the time */
    for (int word = 0; word < QUEUE_WORDS; word++) {
        uint64_t ours = drained[word] & ~atomic_fetch_or_explicit(&claimed[word], drained[word],
                                                                  memory_order_acquire);
        int end = (word + 1) * WORD_BITS;
        for (int first = word * WORD_BITS, slot = first; slot <= end; slot++) {
            if (slot < end && ours & bit_of(slot))
                continue;
            discard_pages(first, slot);
            first = slot + 1;
        }
        drained[word] &= ~ours;
        atomic_fetch_and_explicit(&claimed[word], ~ours, memory_order_release);
    }
}

bool samples_take_dropped(enum profile_kind kind, double values[MOST_VALUES])
{
    for (size_t i = 0; i < MOST_VALUES; i++)
        values[i] = (double)atomic_exchange_explicit(&dropped[kind][i], 0, memory_order_relaxed);
    return values[0] > 0 || values[1] > 0;
}
