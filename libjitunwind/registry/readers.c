#include "registry/readers.h"

#include <stdatomic.h>
#include <time.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

enum { FREE = 0, POLL_NANOSECONDS = 50000 };

static _Atomic uint64_t current_epoch = 1;
static _Atomic uint64_t slots[READER_SLOTS];

int readers_enter(void)
{
    uint64_t epoch = atomic_load_explicit(&current_epoch, memory_order_relaxed);
    for (int slot = 0; slot < READER_SLOTS; slot++) {
        uint64_t expected = FREE;
        if (atomic_compare_exchange_strong_explicit(&slots[slot], &expected, epoch,
                                                    memory_order_relaxed, memory_order_relaxed)) {
            /* Pairs with the fence in readers_close_epoch: either the writer sees this slot, or
             * this reader sees the record unlinked. It also acquires what came before the epoch,
             * and the slot's scratch area as its last user left it. */
            atomic_thread_fence(memory_order_seq_cst);
#ifdef __SANITIZE_THREAD__ /* which does not understand fences */
            __tsan_acquire(&slots[slot]);
#endif
            return slot;
        }
    }
    return -1;
}

void readers_leave(int slot)
{
    /* Release: our reads of records, and our use of the scratch area, come first. */
    atomic_store_explicit(&slots[slot], FREE, memory_order_release);
}

uint64_t readers_close_epoch(void)
{
    /* Release: see readers_enter, for this and for the fence. */
    uint64_t epoch = atomic_fetch_add_explicit(&current_epoch, 1, memory_order_release);
    atomic_thread_fence(memory_order_seq_cst);
    return epoch;
}

bool readers_have_left(uint64_t epoch)
{
    for (int slot = 0; slot < READER_SLOTS; slot++) {
        /* Acquire: pairs with readers_leave, before the record is freed. */
        uint64_t held = atomic_load_explicit(&slots[slot], memory_order_acquire);
        if (held != FREE && held <= epoch)
            return false;
    }
    return true;
}

void readers_wait(uint64_t epoch)
{
    while (!readers_have_left(epoch))
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
}

void readers_reset(void)
{
    for (int slot = 0; slot < READER_SLOTS; slot++)
        readers_leave(slot);
}
