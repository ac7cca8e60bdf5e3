/* Reading a stack that is not the thread's own, such as a fiber's. It can be unmapped at any time,
 * so the kernel copies it, a piece at a time. The copies are in buffers that all walks share, since
 * a signal handler's stack has no room for one. */
#pragma once

#include "os/budget.h"

/* The piece that a walk read last. It holds no buffer, so a walk may be abandoned at any point. */
struct stack_copy {
    uint64_t start; /* 0 while there is none */
    uint64_t ticket;
};

/* Returns false if the word is unreadable, or the budget is spent. */
bool stack_copy_read(struct stack_copy *copy, struct budget *budget, uint64_t address,
                     uint64_t *value);
