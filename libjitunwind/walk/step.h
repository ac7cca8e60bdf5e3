/* A cursor: one frame's registers, and the step to its caller. Every kind of walk is made of these
 * steps, or of compact ones that give the same result. */
#pragma once

#include "os/stack.h"
#include "os/stack_copy.h"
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
    uint32_t in_memory;    /* of those known, the ones whose value[] is an address */
    uint32_t frames_ahead; /* how many more the walk may want, for a miss to look at */
    uint32_t located;      /* of those in memory, the ones whose address the last step found */
    uint64_t *value; /* the owner's, for each register; SP is always known, and never in memory */
    uint64_t return_slot;        /* where pc was read, or 0 */
    bool has_lost_frame_pointer; /* an exception has overwritten it, so it may be guessed */
    struct stack_bounds bounds;
    int (*read)(void *argument, uint64_t address, uint64_t *value); /* optional */
    void *argument;
    struct walk_state *state;
    struct stack_copy copy;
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

/* What judging a return address needs to know about the frame that returns there. */
struct callee {
    uint64_t pc;
    uint32_t known;
    uint8_t source;
    uint8_t rule_flags;
    bool was_exact;
};

/* Prepares a cursor, all but the contents of its registers, to read this process's memory. */
void cursor_prepare(struct cursor *cursor, uint64_t *registers, struct stack_bounds bounds,
                    struct walk_state *state);
void cursor_load(struct cursor *cursor, const struct start *start);
void cursor_load_registers(struct cursor *cursor, const struct jitunwind_registers *registers,
                           bool is_return);
/* Finds the site of the frame that the registers describe. */
int cursor_locate(struct cursor *cursor, enum site_need need);
/* For a first frame that is said to be at a return address, which libunwind's need not be. */
int cursor_locate_first(struct cursor *cursor, enum site_need need);

/* A step has two halves. The first moves the registers to the caller's. The second checks the
 * return address, and finds its site. */
int cursor_leave(struct cursor *cursor, struct callee *callee);
int cursor_arrive(struct cursor *cursor, const struct callee *callee, enum site_need need);

/* Like cursor_locate, but returns JITUNWIND_END_BAD_RETURN unless pc follows a call. */
int cursor_locate_after_call(struct cursor *cursor);

/* Reads one word of the stack without faulting. Returns false if it cannot be read. */
bool cursor_read_word(struct cursor *cursor, uint64_t address, uint64_t *value);
/* Gets a register's value in this frame. Returns false if it is unknown or cannot be read. */
bool cursor_get(struct cursor *cursor, unsigned number, uint64_t *value);

static inline bool cursor_is_on_own_stack(const struct cursor *cursor)
{
    return stack_holds_word(cursor->bounds, cursor->value[HOST_SP]);
}

static inline bool cursor_is_exact(const struct cursor *cursor)
{
    return cursor->flags & JITUNWIND_FRAME_EXACT_PC;
}

static inline uint64_t context_word(const void *context, size_t offset)
{
    return memory_word((uintptr_t)context + offset);
}
