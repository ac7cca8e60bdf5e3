#include "os/piece.h"

#include "os/memory.h"

#include <stdatomic.h>

enum {
    PIECE_SIZE = 2048, /* within a page, so all of it is readable or none is */
    BUFFERS = 64,
    BEING_FILLED = 1, /* no ticket has this value */
};

/* Tickets are never used twice, and each one selects a buffer. */
static _Atomic uint64_t next_ticket = BUFFERS;
static _Atomic uint64_t tickets[BUFFERS];
static uint8_t buffers[BUFFERS][PIECE_SIZE];

static void fill(struct piece *piece, uint64_t start)
{
    uint64_t ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    size_t index = ticket % BUFFERS;
    piece->start = 0;
    /* Acquire: the last filling is over. */
    if (atomic_exchange_explicit(&tickets[index], BEING_FILLED, memory_order_acquire) ==
        BEING_FILLED)
        return;
    /* Pairs with the fence in read_copy: whoever sees new bytes sees that the ticket has gone. */
    atomic_thread_fence(memory_order_release);
    if (memory_read_checked(start, buffers[index], PIECE_SIZE))
        *piece = (struct piece){start, ticket};
    atomic_store_explicit(&tickets[index], ticket, memory_order_release);
}

static bool read_copy(const struct piece *piece, uint64_t address, uint64_t *value)
{
    size_t index = piece->ticket % BUFFERS;
    if (piece->start == 0 || address - piece->start > PIECE_SIZE - sizeof *value)
        return false;
    *value = memory_word((uintptr_t)buffers[index] + (address - piece->start));
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&tickets[index], memory_order_relaxed) == piece->ticket;
}

bool piece_read_word(struct piece *piece, struct budget *budget, uint64_t address, uint64_t *value)
{
    if (read_copy(piece, address, value))
        return true;
    if (!budget_spend(budget, COST_KERNEL_READ))
        return false;
    fill(piece, address & -(uint64_t)PIECE_SIZE);
    /* The word may straddle two pieces, or another walk may have taken the buffer. */
    return read_copy(piece, address, value) || (budget_spend(budget, COST_KERNEL_READ) &&
                                                memory_read_checked(address, value, sizeof *value));
}
