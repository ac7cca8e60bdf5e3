/* The trampoline is not exported, and the Thread's layout is private. Both are learned from the
 * hijacks that walks meet, and what has been learned is checked at every use. */
#include "agent/runtimes/clr/hijack.h"

#include "agent/runtimes/clr/addresses.h"
#include "base/host.h"
#include "base/log.h"
#include "base/peek.h"
#include "base/process.h"

#include <errno.h>
#include <string.h>

enum { SEARCHED_WORDS = 64, LONGEST_TRAMPOLINE = 128, LARGEST_FRAME = 1 << 20 };

/* Two fields of a Thread, which are neighbours or, on ARM64 from .NET 11, have one between them.
 * Both keep their values after the hijack is over. */
struct hijack {
    uint64_t original;
    uint64_t slot;
};

/* The JIT of .NET 11 can sign return addresses, and the Thread keeps the real one as it was. */
static uint64_t without_signature(uint64_t address)
{
    return HOST_IS_ARM64 ? address % (UINT64_C(1) << ADDRESS_BITS) : address;
}

static bool is_managed(uint64_t address)
{
    return jitunwind_lookup((const void *)(uintptr_t)address, NULL, NULL, 0) == 0;
}

/* A layout is twice the number of the slot's word, plus the number of words between the fields. */
static struct hijack hijack_at(const uint64_t *thread, size_t layout)
{
    return (struct hijack){without_signature(thread[layout / 2 - 1 - layout % 2]),
                           thread[layout / 2]};
}

static bool is_plausible(struct hijack hijack, uint64_t sp)
{
    return sp - hijack.slot < LARGEST_FRAME && is_managed(hijack.original);
}

/* Returns a layout, or 0. Fields that name the very slot of this return address are believed first,
 * then the last guess, and then any others. */
static size_t find_layout(struct hijacks *hijacks, const uint64_t *thread,
                          const struct jitunwind_return *address)
{
    enum { FIRST_LAYOUT = 4 };
    size_t known = atomic_load_explicit(&hijacks->known_layout, memory_order_relaxed);
    size_t best = known && is_plausible(hijack_at(thread, known), address->sp) ? known : 0;
    for (size_t layout = FIRST_LAYOUT;
         layout / 2 < SEARCHED_WORDS && !(best && thread[best / 2] == address->slot); layout++) {
        bool is_exact = thread[layout / 2] == address->slot;
        if ((is_exact || !best) && is_plausible(hijack_at(thread, layout), address->sp))
            best = layout;
    }
    if (best && best != known && thread[best / 2] == address->slot)
        atomic_store_explicit(&hijacks->known_layout, best, memory_order_relaxed);
    return best;
}

static bool is_trampoline(struct hijacks *hijacks, const struct hijack *hijack,
                          const struct jitunwind_return *address)
{
    uint64_t known = atomic_load_explicit(&hijacks->trampoline, memory_order_relaxed);
    if (known && address->value == known)
        return true;
    /* An address that follows a call may be genuine, so it never displaces a known trampoline. */
    if ((known && address->follows_call) || is_managed(address->value))
        return false;
    /* On ARM64 the trampoline is entered by a return, and then saves its own address as LR. */
    bool is_own_caller = HOST_IS_ARM64 && !address->follows_call &&
                         address->callee_pc - address->value < LONGEST_TRAMPOLINE;
    if (!is_own_caller && (address->slot != hijack->slot || !is_managed(address->callee_pc)))
        return false;
    atomic_store_explicit(&hijacks->trampoline, address->value, memory_order_relaxed);
    return true;
}

static const uint64_t *current_thread(struct hijacks *hijacks)
{
    const uint64_t *thread = pthread_getspecific(hijacks->thread_key);
    size_t count = thread ? 0 : hijacks->adopted_count;
    pid_t self = count ? current_thread_id() : 0;
    for (size_t i = 0; i < count && !thread; i++)
        thread =
            hijacks->adopted[i].id == self ? (const uint64_t *)hijacks->adopted[i].thread : NULL;
    return thread;
}

bool hijack_repair(struct hijacks *hijacks, const uint64_t *thread,
                   struct jitunwind_return *address)
{
    size_t layout = find_layout(hijacks, thread, address);
    if (!layout)
        return false;
    const struct hijack hijack = hijack_at(thread, layout);
    /* On x64 the trampoline makes room for the real address, and fills that in later. */
    bool is_unfilled =
        !HOST_IS_ARM64 && !address->follows_call && address->sp == hijack.slot + sizeof(uint64_t);
    if (!is_trampoline(hijacks, &hijack, address) && !is_unfilled)
        return false;
    address->value = hijack.original;
    return true;
}

/* The library calls this in signal handlers. */
static int repair_hijack(void *argument, struct jitunwind_return *address)
{
    struct hijacks *hijacks = argument;
    const uint64_t *thread = current_thread(hijacks);
    return thread && hijack_repair(hijacks, thread, address);
}

void hijack_start(struct hijacks *hijacks)
{
    int error = pthread_key_create(&hijacks->thread_key, NULL);
    hijacks->has_key = error == 0;
    if (hijacks->has_key)
        error = -jitunwind_set_repair_hook(repair_hijack, hijacks);
    if (error) /* a hook that is there already is most likely another copy of this one */
        log_line(error == EBUSY ? LOG_INFO : LOG_WARN,
                 "stacks sampled during a GC may be incomplete: %s", strerror(error));
}

void hijack_adopt(struct hijacks *hijacks, struct adopted_thread *threads, size_t count)
{
    uint64_t words[SEARCHED_WORDS];
    for (size_t i = 0; i < count; i++) {
        if (!peek_process(threads[i].thread, words, sizeof words))
            threads[i].thread = 0;
    }
    hijacks->adopted = threads;
    hijacks->adopted_count = count;
}

void hijack_thread_started(struct hijacks *hijacks, clr_id thread)
{
    uint64_t words[SEARCHED_WORDS];
    if (hijacks->has_key && peek_process(thread, words, sizeof words))
        (void)pthread_setspecific(hijacks->thread_key, (const void *)thread);
}

void hijack_thread_ended(struct hijacks *hijacks, clr_id thread)
{
    for (size_t i = 0; i < hijacks->adopted_count; i++) {
        if (hijacks->adopted[i].thread == thread)
            hijacks->adopted[i].thread = 0;
    }
    if (hijacks->has_key && pthread_getspecific(hijacks->thread_key) == (const void *)thread)
        (void)pthread_setspecific(hijacks->thread_key, NULL);
}
