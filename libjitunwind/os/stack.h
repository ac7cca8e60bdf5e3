/* The part of the current thread's own stack that is proven readable.
 *
 * Its top is known without asking: both C libraries put a new thread's control block at the top of
 * its stack. The bottom is found by probing downwards, only as far as walks need, and is kept in a
 * per-thread word, which a new thread at the same address does not inherit. */
#pragma once

#include "host.h"
#include "libc.h"
#include "os/memory.h"
#include "os/process.h"

struct stack_bounds {
    uint64_t low;
    uint64_t high;
};

#define NO_STACK ((struct stack_bounds){UINT64_MAX, WORD_SIZE}) /* it holds no address */

enum stack_word_flags {
    STACK_OF_FIRST_THREAD = 1 << 0,
    STACK_BOTTOM_FOUND = 1 << 1,
};

/* Probes towards an address, and returns the new thread word. */
uint64_t stack_learn(uint64_t wanted);

/* Settles which stack is the calling thread's. After a fork that could not be told, since the
 * child's one thread has the process's id whichever thread it was. */
void stack_note_thread(bool is_first);
bool stack_thread_has_process_id(void);

static inline uint64_t stack_top(uint64_t word)
{
    return word & STACK_OF_FIRST_THREAD ? process.stack_top : host_thread_pointer();
}

static inline struct stack_bounds stack_bounds_in(uint64_t word)
{
    return (struct stack_bounds){word & -(uint64_t)MEMORY_PAGE, stack_top(word)};
}

/* The bounds, extended down to sp if that is on this thread's stack. */
static inline struct stack_bounds stack_bounds(uint64_t sp)
{
    uint64_t word = libc_thread_word();
    uint64_t wanted = sp - HOST_RED_ZONE;
    if (__builtin_expect(word - 1 >= wanted, 0)) /* a zero word wraps */
        word = stack_learn(wanted);
    return stack_bounds_in(word);
}

static inline bool stack_holds_word(struct stack_bounds bounds, uint64_t address)
{
    return address >= bounds.low && address <= bounds.high - WORD_SIZE;
}

/* Whether an address is the stack pointer that the kernel gave the program. */
bool stack_is_initial(uint64_t sp);
