#include "registry/readers.h"

#include "os/thread.h"

#include <stdatomic.h>
#include <time.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

enum { FREE = 0, POLL_NANOSECONDS = 50000, SLOTS_IN_A_CACHE_LINE = 8 };

static _Atomic uint64_t current_epoch = 1;
static _Alignas(64) _Atomic uint64_t slots[READER_SLOTS];
static _Alignas(64) _Atomic uint64_t borrowed[READER_SLOTS];

int readers_enter(void)
{
    uint64_t epoch = atomic_load_explicit(&current_epoch, memory_order_relaxed);
    unsigned first = thread_hash(READER_SLOTS / SLOTS_IN_A_CACHE_LINE) * SLOTS_IN_A_CACHE_LINE;
    for (unsigned turn = 0; turn < READER_SLOTS; turn++) {
        unsigned slot = (first + turn) % READER_SLOTS;
        uint64_t expected = FREE;
        if (atomic_load_explicit(&slots[slot], memory_order_relaxed) == FREE &&
            atomic_compare_exchange_strong_explicit(&slots[slot], &expected, epoch,
                                                    memory_order_relaxed, memory_order_relaxed)) {
            /* Pairs with the fence in readers_close_epoch: either the writer sees this slot, or
             * this reader sees the record unlinked. The fence also acquires what was written before
             * the epoch began, and what the slot's last user wrote to per-slot data. Model:
             * reader_fence. */
            atomic_thread_fence(memory_order_seq_cst);
#ifdef __SANITIZE_THREAD__ /* ThreadSanitizer does not understand fences */
            __tsan_acquire(&slots[slot]);
#endif
            return (int)slot;
        }
    }
    return -1;
}

static void set_borrowed(int slot, uint64_t next_name)
{
    /* Release: our reads of the borrowed memory come before its owner frees it. Model:
     * give_back_release. */
    atomic_store_explicit(&borrowed[slot], next_name, memory_order_release);
}

void readers_borrow(int slot, uint64_t name)
{
    set_borrowed(slot, name);
    /* Pairs with the fence in readers_close_epoch: either the writer sees the name, or the lookup
     * that follows fails. Model: borrow_fence. */
    atomic_thread_fence(memory_order_seq_cst);
}

void readers_leave(int slot)
{
    if (atomic_load_explicit(&borrowed[slot], memory_order_relaxed))
        set_borrowed(slot, 0);
    /* Release: our reads of records come before a writer frees them. Model: leave_release. */
    atomic_store_explicit(&slots[slot], FREE, memory_order_release);
}

uint64_t readers_close_epoch(void)
{
    /* Release: a reader that sees the new epoch also sees the unlinking. Model: epoch_release. */
    uint64_t epoch = atomic_fetch_add_explicit(&current_epoch, 1, memory_order_release);
    /* Pairs with the fences in readers_enter and readers_borrow. Model: writer_fence. */
    atomic_thread_fence(memory_order_seq_cst);
    return epoch;
}

uint64_t readers_oldest_epoch(void)
{
    uint64_t oldest = UINT64_MAX;
    for (int slot = 0; slot < READER_SLOTS; slot++) {
        /* Acquire: pairs with readers_leave, before a record is freed. Model: have_left_acquire. */
        uint64_t held = atomic_load_explicit(&slots[slot], memory_order_acquire);
        if (held != FREE && held < oldest)
            oldest = held;
    }
    return oldest;
}

void readers_wait_for(uint64_t name)
{
    for (int slot = 0; slot < READER_SLOTS; slot++) {
        /* Acquire: pairs with set_borrowed, before the owner gets its memory back. Model:
         * wait_acquire. */
        while (atomic_load_explicit(&borrowed[slot], memory_order_acquire) == name)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
}

void readers_reset(void)
{
    for (int slot = 0; slot < READER_SLOTS; slot++) {
        if (atomic_load_explicit(&slots[slot], memory_order_relaxed) != FREE)
            readers_leave(slot);
    }
}
