/* The queue is a set of slots, and two bitmaps say which are claimed and which are ready. The
 * lowest free slot is used first, so only as much memory is touched as the load needs. */
#include "sampling/samples.h"

#include "sampling/signals.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORD_BITS = 64, QUEUE_WORDS = 8, WAKE_AT = 32 };

static struct sample slots[QUEUE_WORDS * WORD_BITS];
static _Atomic uint64_t claimed[QUEUE_WORDS];
static _Atomic uint64_t ready[QUEUE_WORDS];
static _Atomic uint64_t dropped; /* relaxed: only a count */
static sem_t *wake_worker;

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

static int keep_frame(void *argument, const struct jitunwind_frame *frame)
{
    struct sample *sample = argument;
    sample->frames[sample->depth++] =
        (struct raw_frame){frame->pc - !(frame->flags & JITUNWIND_FRAME_EXACT_PC), frame->function,
                           frame->cookie, (frame->flags & JITUNWIND_FRAME_REGISTERED) != 0};
    return 0;
}

/* If a walk outlasts the period, the next signal is already waiting and the thread would never run
 * again. Taking it here adds its periods to this sample instead. */
static uint32_t take_waiting_periods(int number)
{
    const uint64_t mask = UINT64_C(1) << (number - 1);
    const struct timespec at_once = {0};
    siginfo_t info;
    if (syscall(SYS_rt_sigtimedwait, &mask, &info, &at_once, sizeof mask) != number)
        return 0;
    if (signals_is_from_timer(&info))
        return 1 + (uint32_t)info.si_overrun;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, &info);
    return 0;
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    if (!signals_is_from_timer(info)) {
        signals_pass_on(number);
        return;
    }
    uint32_t periods = 1 + (uint32_t)info->si_overrun;
    int slot = claim();
    if (slot < 0) {
        atomic_fetch_add_explicit(&dropped, periods, memory_order_relaxed);
        return;
    }
    struct sample *sample = &slots[slot];
    const struct jitunwind_walk_options options = {.struct_size = sizeof options,
                                                   .ucontext = context,
                                                   .on_frame = keep_frame,
                                                   .argument = sample,
                                                   .max_frames = DEEPEST_STACK};
    int saved_errno = errno;
    sample->depth = 0;
    sample->end = (enum jitunwind_end)jitunwind_walk(&options);
    sample->periods = periods + take_waiting_periods(number);
    /* Release: the sample is whole before the worker sees it. */
    atomic_fetch_or_explicit(&ready[slot / WORD_BITS], bit_of(slot), memory_order_release);
    if (slot % WAKE_AT == WAKE_AT - 1)
        sem_post(wake_worker);
    errno = saved_errno;
}

int samples_start(sem_t *wake)
{
    wake_worker = wake;
    return signals_claim(take_sample);
}

void samples_drain(void (*take)(void *argument, const struct sample *sample), void *argument)
{
    for (int word = 0; word < QUEUE_WORDS; word++) {
        /* These pair with the release in take_sample and the acquire in claim. */
        uint64_t full = atomic_exchange_explicit(&ready[word], 0, memory_order_acquire);
        for (; full; full &= full - 1) {
            int slot = word * WORD_BITS + __builtin_ctzll(full);
            take(argument, &slots[slot]);
            atomic_fetch_and_explicit(&claimed[word], ~bit_of(slot), memory_order_release);
        }
    }
}

uint64_t samples_take_dropped(void)
{
    return atomic_exchange_explicit(&dropped, 0, memory_order_relaxed);
}
