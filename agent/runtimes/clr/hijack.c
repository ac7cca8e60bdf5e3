/* The trampoline is not exported, and the Thread's layout is private. Both are learned from the
 * hijacks that walks meet, and what has been learned is checked at every use. */
#include "agent/runtimes/clr/hijack.h"

#include "agent/session/own_threads.h"
#include "base/host.h"
#include "base/log.h"
#include "base/peek.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

enum { SEARCHED_WORDS = 64, LONGEST_TRAMPOLINE = 128, LARGEST_FRAME = 1 << 20 };

/* Two fields of a Thread, which are neighbours or, on ARM64 from .NET 11, have one between them.
 * Both keep their values after the hijack is over. */
struct hijack {
    uint64_t original;
    uint64_t slot;
};

static pthread_key_t thread_key;
static bool has_key;
/* Relaxed: each is only the best guess so far, and means the same without the other. */
static _Atomic size_t known_layout;
static _Atomic uint64_t trampoline;

static struct adopted_thread *adopted;
static _Atomic size_t adopted_count; /* set after the list */

/* The JIT of .NET 11 can sign return addresses, and the Thread keeps the real one as it was. */
static uint64_t without_signature(uint64_t address)
{
    enum { ADDRESS_BITS = 48 };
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

/* Fields that name the very slot are believed before the last guess, and that before any others.
 * Returns a layout, or 0. */
static size_t find_layout(const uint64_t *thread, const struct jitunwind_return *address)
{
    enum { FIRST_LAYOUT = 4 };
    size_t known = atomic_load_explicit(&known_layout, memory_order_relaxed);
    size_t best = known && is_plausible(hijack_at(thread, known), address->sp) ? known : 0;
    for (size_t layout = FIRST_LAYOUT;
         layout / 2 < SEARCHED_WORDS && !(best && thread[best / 2] == address->slot); layout++) {
        bool is_exact = thread[layout / 2] == address->slot;
        if ((is_exact || !best) && is_plausible(hijack_at(thread, layout), address->sp))
            best = layout;
    }
    if (best && best != known && thread[best / 2] == address->slot)
        atomic_store_explicit(&known_layout, best, memory_order_relaxed);
    return best;
}

static bool is_trampoline(const struct hijack *hijack, const struct jitunwind_return *address)
{
    uint64_t known = atomic_load_explicit(&trampoline, memory_order_relaxed);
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
    atomic_store_explicit(&trampoline, address->value, memory_order_relaxed);
    return true;
}

static const uint64_t *current_thread(void)
{
    const uint64_t *thread = pthread_getspecific(thread_key);
    size_t count = thread ? 0 : adopted_count;
    pid_t self = count ? current_thread_id() : 0;
    for (size_t i = 0; i < count && !thread; i++)
        thread = adopted[i].id == self ? (const uint64_t *)adopted[i].thread : NULL;
    return thread;
}

bool hijack_repair(const uint64_t *thread, struct jitunwind_return *address)
{
    size_t layout = find_layout(thread, address);
    if (!layout)
        return false;
    const struct hijack hijack = hijack_at(thread, layout);
    /* On x64 the trampoline makes room for the real address, and fills that in later. */
    bool is_unfilled =
        !HOST_IS_ARM64 && !address->follows_call && address->sp == hijack.slot + sizeof(uint64_t);
    if (!is_trampoline(&hijack, address) && !is_unfilled)
        return false;
    address->value = hijack.original;
    return true;
}

/* Runs in signal handlers. */
static int repair_hijack(void *argument, struct jitunwind_return *address)
{
    const uint64_t *thread = current_thread();
    (void)argument;
    return thread && hijack_repair(thread, address);
}

void hijack_start(void)
{
    int error = pthread_key_create(&thread_key, NULL);
    has_key = error == 0;
    if (has_key)
        error = -jitunwind_set_repair_hook(repair_hijack, NULL);
    if (error) /* a hook that is there already is most likely another copy of this one */
        log_line(error == EBUSY ? LOG_INFO : LOG_WARN,
                 "stacks sampled during a GC may be incomplete: %s", strerror(error));
}

void hijack_adopt(struct adopted_thread *threads, size_t count)
{
    uint64_t words[SEARCHED_WORDS];
    for (size_t i = 0; i < count; i++) {
        if (!peek_process(threads[i].thread, words, sizeof words))
            threads[i].thread = 0;
    }
    adopted = threads;
    adopted_count = count;
}

void hijack_thread_started(clr_id thread)
{
    uint64_t words[SEARCHED_WORDS];
    if (has_key && peek_process(thread, words, sizeof words))
        (void)pthread_setspecific(thread_key, (const void *)thread);
}

void hijack_thread_ended(clr_id thread)
{
    for (size_t i = 0; i < adopted_count; i++) {
        if (adopted[i].thread == thread)
            adopted[i].thread = 0;
    }
    if (has_key && pthread_getspecific(thread_key) == (const void *)thread)
        (void)pthread_setspecific(thread_key, NULL);
}
