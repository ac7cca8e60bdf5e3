/* Tracks the part of the current thread's stack that is known to be readable, so that walks can
 * read it without a system call.
 *
 * The top is known for free, because both C libraries put a new thread's control block at the top
 * of its stack. The bottom is found by probing downwards, only as far as walks need. It is kept in
 * a per-thread word, which a new thread at the same address does not inherit. That word holds the
 * lowest readable page, with enum stack_word_flags in its low bits. */
#pragma once

#include "host.h"
#include "libc.h"
#include "os/memory.h"
#include "os/process.h"

struct stack_bounds {
    uint64_t low;
    uint64_t high;
};

#define NO_STACK ((struct stack_bounds){UINT64_MAX, WORD_SIZE}) /* holds no address */

enum stack_word_flags {
    STACK_OF_FIRST_THREAD = 1 << 0,
    STACK_BOTTOM_FOUND = 1 << 1,
};

/* Probes down towards an address, and returns the thread's updated word. */
uint64_t stack_learn(uint64_t wanted);

/* Records whether the calling thread runs on the process's first stack. This must be done before a
 * fork, because the child's only thread has the process id whichever thread it came from. */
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

/* Returns the bounds, after extending them down to sp if that is on this thread's stack. */
static inline struct stack_bounds stack_bounds(uint64_t sp)
{
    uint64_t word = libc_thread_word();
    uint64_t wanted = sp - HOST_RED_ZONE;
    /* A word of zero wraps around, and so is learned too. */
    if (UNLIKELY(word - 1 >= wanted))
        word = stack_learn(wanted);
    return stack_bounds_in(word);
}

static inline bool stack_holds_word(struct stack_bounds bounds, uint64_t address)
{
    return address >= bounds.low && address <= bounds.high - WORD_SIZE;
}

/* Returns whether sp is the stack pointer that the kernel gave the program at its start. */
bool stack_is_initial(uint64_t sp);
