/* The queue is a set of slots, and two bitmaps say which are claimed and which are ready. The
 * lowest free slot is used first, so only as much memory is touched as the load needs.
 *
 * The worker has one thread's share of the CPU, so no length of queue is sure to be enough. The
 * later slots therefore keep a falling share of what comes, with weights to match. */
#include "agent/session/queue.h"

#include "base/random.h"
#include "profile/model/limits.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WAKE_AT = 32, KEPT_IN_FULL = 256, HALVED_EVERY = 16 };

static uint64_t bit_of(int slot)
{
    return UINT64_C(1) << (slot % QUEUE_WORD_BITS);
}

static int claim(struct sample_queue *queue)
{
    for (int word = 0; word < QUEUE_WORDS; word++) {
        uint64_t taken = atomic_load_explicit(&queue->claimed[word], memory_order_relaxed);
        while (~taken) {
            int slot = word * QUEUE_WORD_BITS + __builtin_ctzll(~taken);
            /* Acquire: the worker has finished reading the slot. */
            taken =
                atomic_fetch_or_explicit(&queue->claimed[word], bit_of(slot), memory_order_acquire);
            if (!(taken & bit_of(slot)))
                return slot;
        }
    }
    return -1;
}

static void release(struct sample_queue *queue, int slot)
{
    atomic_fetch_and_explicit(&queue->claimed[slot / QUEUE_WORD_BITS], ~bit_of(slot),
                              memory_order_release);
}

/* How many samples the one in a slot stands for. */
static double weight_of(int slot)
{
    return slot < KEPT_IN_FULL ? 1 : 2 << (slot - KEPT_IN_FULL) / HALVED_EVERY;
}

void queue_enable(struct sample_queue *queue, unsigned kinds)
{
    /* Release: whoever takes a sample sees what session_start set. */
    atomic_store_explicit(&queue->enabled, kinds, memory_order_release);
}

void queue_forget(struct sample_queue *queue)
{
    memset(queue, 0, offsetof(struct sample_queue, slots));
}

void queue_pause(struct sample_queue *queue, unsigned kinds, bool is_paused)
{
    unsigned before = is_paused
                          ? atomic_fetch_or_explicit(&queue->paused, kinds, memory_order_relaxed)
                          : atomic_fetch_and_explicit(&queue->paused, ~kinds, memory_order_relaxed);
    atomic_fetch_or_explicit(&queue->paused_lately, before, memory_order_relaxed);
}

unsigned queue_wanted_kinds(struct sample_queue *queue)
{
    return atomic_load_explicit(&queue->enabled, memory_order_acquire) &
           ~atomic_load_explicit(&queue->paused, memory_order_relaxed);
}

unsigned queue_take_pauses(struct sample_queue *queue)
{
    return atomic_exchange_explicit(&queue->paused_lately, 0, memory_order_relaxed) |
           atomic_load_explicit(&queue->paused, memory_order_relaxed);
}

struct sample *queue_claim(struct sample_queue *queue, enum profile_kind kind, double first,
                           double second)
{
    int slot = claim(queue);
    if (slot < 0) {
        atomic_fetch_add_explicit(&queue->dropped[kind][0], (uint64_t)(first + 0.5),
                                  memory_order_relaxed);
        atomic_fetch_add_explicit(&queue->dropped[kind][1], (uint64_t)second, memory_order_relaxed);
        return NULL;
    }
    double weight = weight_of(slot);
    if (weight > 1 && random_fraction() * weight >= 1) {
        release(queue, slot);
        limits_count(LIMIT_BACKLOG, samples_counted_as(kind, first));
        return NULL;
    }
    struct sample *sample = &queue->slots[slot];
    sample->kind = kind;
    sample->is_wanted = queue_wanted_kinds(queue) & KIND_BIT(kind);
    sample->values[0] = weight * first;
    sample->values[1] = weight * second;
    sample->handle = NULL;
    sample->system_call = -1;
    sample->thread_name[0] = '\0';
    sample->type[0] = '\0';
    return sample;
}

void queue_submit(struct sample_queue *queue, struct sample *sample)
{
    int slot = (int)(sample - queue->slots);
    /* Release: the sample is whole before the worker sees it. */
    atomic_fetch_or_explicit(&queue->ready[slot / QUEUE_WORD_BITS], bit_of(slot),
                             memory_order_release);
    if (slot % WAKE_AT == WAKE_AT - 1)
        sem_post(&queue->wake);
}

void queue_drain(struct sample_queue *queue,
                 void (*take)(void *argument, const struct sample *sample), void *argument)
{
    for (int word = 0; word < QUEUE_WORDS; word++) {
        /* These pair with the release in queue_submit and the acquire in claim. */
        uint64_t full = atomic_exchange_explicit(&queue->ready[word], 0, memory_order_acquire);
        queue->drained[word] |= full;
        for (; full; full &= full - 1) {
            int slot = word * QUEUE_WORD_BITS + __builtin_ctzll(full);
            take(argument, &queue->slots[slot]);
            release(queue, slot);
        }
    }
}

static void discard_pages(struct sample_queue *queue, int first, int end)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t from = ((uintptr_t)(queue->slots + first) + page - 1) & -page;
    uintptr_t to = (uintptr_t)(queue->slots + end) & -page;
    if (from < to)
        madvise((void *)from, to - from, MADV_DONTNEED);
}

void queue_release_memory(struct sample_queue *queue)
{
    queue->drained[0] &= ~(bit_of(WAKE_AT) - 1); /* those are in use all the time */
    for (int word = 0; word < QUEUE_WORDS; word++) {
        uint64_t ours = queue->drained[word] & ~atomic_fetch_or_explicit(&queue->claimed[word],
                                                                         queue->drained[word],
                                                                         memory_order_acquire);
        int end = (word + 1) * QUEUE_WORD_BITS;
        for (int first = word * QUEUE_WORD_BITS, slot = first; slot <= end; slot++) {
            if (slot < end && ours & bit_of(slot))
                continue;
            discard_pages(queue, first, slot);
            first = slot + 1;
        }
        queue->drained[word] &= ~ours;
        atomic_fetch_and_explicit(&queue->claimed[word], ~ours, memory_order_release);
    }
}

bool queue_take_dropped(struct sample_queue *queue, enum profile_kind kind,
                        double values[MOST_VALUES])
{
    for (size_t i = 0; i < MOST_VALUES; i++)
        values[i] =
            (double)atomic_exchange_explicit(&queue->dropped[kind][i], 0, memory_order_relaxed);
    return values[0] > 0 || values[1] > 0;
}
