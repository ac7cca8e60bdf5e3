#include "os/stack_copy.h"

#include "os/memory.h"

#include <stdatomic.h>

enum {
    BUFFERS = 64,
    BEING_FILLED = 1, /* no ticket has this value */
};

/* Tickets are never used twice, and each one selects a buffer. */
static _Atomic uint64_t next_ticket = BUFFERS;
static _Atomic uint64_t tickets[BUFFERS];
static _Atomic uint64_t starts[BUFFERS]; /* 0 if the copy failed; relaxed, like the bytes */
static uint8_t buffers[BUFFERS][COPY_SIZE];

static void fill(struct stack_copy *copy, uint64_t start)
{
    uint64_t ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    size_t index = ticket % BUFFERS;
    copy->start = 0;
    /* Acquire: pairs with the release below, so the previous copy into this buffer is complete. */
    if (atomic_exchange_explicit(&tickets[index], BEING_FILLED, memory_order_acquire) ==
        BEING_FILLED)
        return;
    /* Pairs with the fence in read_copied_word: a reader that sees the new bytes also sees that
     * its ticket has gone. */
    atomic_thread_fence(memory_order_release);
    if (memory_read_checked(start, buffers[index], COPY_SIZE))
        *copy = (struct stack_copy){start, ticket};
    atomic_store_explicit(&starts[index], copy->start, memory_order_relaxed);
    atomic_store_explicit(&tickets[index], ticket, memory_order_release);
}

static bool read_copied_word(const struct stack_copy *copy, uint64_t address, uint64_t *value)
{
    size_t index = copy->ticket % BUFFERS;
    if (!stack_copy_holds(copy, address))
        return false;
    *value = memory_word((uintptr_t)buffers[index] + (address - copy->start));
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&tickets[index], memory_order_relaxed) == copy->ticket;
}

struct stack_copy stack_copy_resume(uint32_t short_ticket)
{
    size_t index = short_ticket % BUFFERS;
    /* Acquire: pairs with the release in fill. */
    uint64_t ticket = atomic_load_explicit(&tickets[index], memory_order_acquire);
    if (ticket % SHORT_TICKETS != short_ticket)
        return (struct stack_copy){0};
    return (struct stack_copy){atomic_load_explicit(&starts[index], memory_order_relaxed), ticket};
}

static NOINLINE bool fill_and_read(struct stack_copy *copy, struct budget *budget, uint64_t address,
                                   uint64_t *value)
{
    fill(copy, address & -(uint64_t)COPY_SIZE);
    /* The copy can still fail to serve, if the word straddles two blocks or another walk has taken
     * the buffer. The word is then read by itself. */
    return read_copied_word(copy, address, value) ||
           (budget_spend(budget, COST_KERNEL_READ) &&
            memory_read_checked(address, value, sizeof *value));
}

bool stack_copy_read(struct stack_copy *copy, struct budget *budget, uint64_t address,
                     uint64_t *value)
{
    if (read_copied_word(copy, address, value))
        return true;
    return budget_spend(budget, COST_KERNEL_READ) ? fill_and_read(copy, budget, address, value)
                                                  : false;
}
