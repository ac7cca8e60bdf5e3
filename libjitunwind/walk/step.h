/* A cursor: one frame's registers, and the step to its caller. Every kind of walk is made of these
 * steps, or of compact ones that give the same result. */
#pragma once

#include "os/stack.h"
#include "walk/site.h"

#include <stdatomic.h>

struct repair_hook {
    jitunwind_repair_hook *function;
    void *argument;
    struct repair_hook *previous;
};

extern _Atomic(struct repair_hook *) repair_hook;

struct cursor {
    uint64_t pc;
    uint32_t flags; /* enum jitunwind_frame_flags */
    uint32_t known;
    uint32_t in_memory; /* of those known, the ones whose value[] is an address */
    bool is_only_whole; /* it has no use for compact rules, whose tables take a megabyte */
    bool has_missed;    /* the cache, at any frame so far */
    uint64_t value[REGISTER_COUNT]; /* SP is always known, and never in memory */
    uint64_t return_slot;           /* where pc was read, or 0 */
    struct stack_bounds bounds;
    int (*read)(void *argument, uint64_t address, uint64_t *value); /* optional */
    void *argument;
    uint64_t verified; /* the address of the identity that was last found to be loaded */
    struct site site;
};

/* Where a walk starts: a context if there is one, otherwise a return to pc. */
struct start {
    const void *context;
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint32_t is_return; /* what a context's pc is, provided that it follows a call */
};

/* These calls return STEPPED, or an enum jitunwind_end. */
enum { STEPPED = -1 };

/* Prepares a cursor, all but its registers, to read this process's memory. */
void cursor_prepare(struct cursor *cursor, uint64_t sp);
void cursor_load(struct cursor *cursor, const struct start *start);
/* Finds the site of the frame that the registers describe. */
int cursor_locate(struct cursor *cursor);
/* For a first frame that is said to be at a return address, which libunwind's need not be. */
int cursor_locate_loosely(struct cursor *cursor);
/* Moves to the caller, checks it, and finds its site. */
int cursor_step(struct cursor *cursor);

bool cursor_get(const struct cursor *cursor, unsigned number, uint64_t *value);

static inline bool cursor_is_exact(const struct cursor *cursor)
{
    return cursor->flags & JITUNWIND_FRAME_EXACT_PC;
}

static inline uint64_t context_word(const void *context, size_t offset)
{
    return memory_word((uintptr_t)context + offset);
}
