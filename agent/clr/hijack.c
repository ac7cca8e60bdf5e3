/* The trampoline is not exported, and the Thread's layout is private. Both are learned from the
 * first hijack that a walk meets: the Thread then points to the very slot that was read. */
#include "clr/hijack.h"

#include "clr/host.h"
#include "util/log.h"
#include "util/peek.h"

#include <pthread.h>
#include <string.h>

enum { SEARCHED_WORDS = 64, LONGEST_TRAMPOLINE = 128 };

/* Two neighbouring fields of a Thread. Both keep their values after the hijack is over. */
struct hijack {
    uint64_t original;
    uint64_t slot;
};

static pthread_key_t thread_key;
static bool has_key;
static _Atomic size_t hijack_word;
static _Atomic uint64_t trampoline; /* released after hijack_word, and acquired before it */

static bool is_managed(uint64_t address)
{
    return jitunwind_lookup((const void *)(uintptr_t)address, NULL, NULL, 0) == 0;
}

static uint64_t learn(const uint64_t *thread, const struct jitunwind_return *address)
{
    size_t word = 1;
    while (word < SEARCHED_WORDS && thread[word] != address->slot)
        word++;
    if (address->slot == 0 || word == SEARCHED_WORDS || !is_managed(address->callee_pc) ||
        !is_managed(thread[word - 1]) || is_managed(address->value))
        return 0;
    atomic_store_explicit(&hijack_word, word - 1, memory_order_relaxed);
    atomic_store_explicit(&trampoline, address->value, memory_order_release);
    return address->value;
}

/* Runs in signal handlers. */
static int repair_hijack(void *argument, struct jitunwind_return *address)
{
    const uint64_t *thread = pthread_getspecific(thread_key);
    uint64_t entry = atomic_load_explicit(&trampoline, memory_order_acquire);
    (void)argument;
    if (thread && !entry)
        entry = learn(thread, address);
    if (!thread || !entry)
        return 0;
    const struct hijack *hijack =
        (const void *)(thread + atomic_load_explicit(&hijack_word, memory_order_relaxed));
    /* On x64 the trampoline is entered by a return, so it has no return address of its own. */
    bool is_inside = CLR_FORMAT == JITUNWIND_X64_UNWIND_INFO &&
                     address->callee_pc - entry < LONGEST_TRAMPOLINE &&
                     address->slot - hijack->slot <= sizeof(uint64_t);
    if (address->value != entry && !is_inside)
        return 0;
    address->value = hijack->original;
    if (is_inside)
        address->sp = hijack->slot + sizeof(uint64_t);
    return 1;
}

void hijack_start(void)
{
    int error = pthread_key_create(&thread_key, NULL);
    has_key = error == 0;
    if (has_key)
        error = -jitunwind_set_repair_hook(repair_hijack, NULL);
    if (error)
        log_line(LOG_WARN, "stacks sampled during a GC may be incomplete: %s", strerror(error));
}

void hijack_thread_started(clr_id thread)
{
    uint64_t words[SEARCHED_WORDS];
    if (has_key && peek_process(thread, words, sizeof words))
        (void)pthread_setspecific(thread_key, (const void *)thread);
}

void hijack_thread_ended(clr_id thread)
{
    if (has_key && pthread_getspecific(thread_key) == (const void *)thread)
        (void)pthread_setspecific(thread_key, NULL);
}
