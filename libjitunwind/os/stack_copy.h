/* Reads a stack that is not the thread's own, such as a fiber's. Such a stack can be unmapped at
 * any time, so the kernel copies it, one block at a time. The copies go in buffers that all walks
 * share, because a signal handler's stack has no room for one.
 *
 * No walk owns a buffer. Each copy gets a unique ticket, which is stored with the buffer. A walk
 * reads a word and then checks that the ticket is still its own, as with a sequence lock. */
#pragma once

#include "os/budget.h"

enum { COPY_SIZE = 2048 }; /* divides a page, so a block is all readable or not at all */
enum { SHORT_TICKETS = 1 << 18 };

/* Identifies the block that a walk copied last. It needs no release, so a walk may be abandoned at
 * any point. */
struct stack_copy {
    uint64_t start; /* the block's address, or 0 if there is none */
    uint64_t ticket;
};

/* Finds a copy again from its ticket modulo SHORT_TICKETS, which is all that a cursor of
 * libunwind's has room for. A later ticket may match too, but its copy is then a newer one. */
struct stack_copy stack_copy_resume(uint32_t short_ticket);

/* Reads one word. Returns false if the word is unreadable, or if the budget is spent. */
bool stack_copy_read(struct stack_copy *copy, struct budget *budget, uint64_t address,
                     uint64_t *value);

/* Returns whether a word lies in the block that was copied last. */
static inline bool stack_copy_holds(const struct stack_copy *copy, uint64_t address)
{
    return copy->start != 0 && address - copy->start <= COPY_SIZE - sizeof address;
}
