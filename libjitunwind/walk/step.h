/* The general step. A cursor holds one frame's registers, and a step moves it to the caller by any
 * kind of rule. Every walk consists of these steps, or of fast ones that give the same result. */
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
    uint32_t in_memory;    /* the known registers whose value[] is the address of their slot */
    uint32_t frames_ahead; /* how many more frames the walk may want; bounds a miss's look-ahead */
    uint32_t located;      /* the registers in memory whose slots the last step found */
    /* The caller's array, with an element for each register. SP is always known, and is never in
     * memory. */
    uint64_t *value;
    uint64_t return_slot;        /* the address that pc was read from, or 0 */
    bool has_lost_frame_pointer; /* an exception has overwritten FP, so it may be guessed */
    struct stack_bounds bounds;
    int (*read)(void *argument, uint64_t address, uint64_t *value); /* optional */
    void *argument;
    struct walk_state *state;
    struct stack_copy copy;
    struct site site;
};

/* Says where a walk starts: at a ucontext_t if there is one, and otherwise at the return address
 * pc. */
struct start {
    const void *context;
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint32_t is_return; /* the context's pc is a return address, if it follows a call */
};

/* The facts about a frame that are needed to check its return address, after the cursor has left
 * it. */
struct callee {
    uint64_t pc;
    uint32_t known;
    uint8_t source;
    uint8_t rule_flags;
    uint8_t site_flags;
    bool was_exact;
};

/* Initialises a cursor to read this process's memory. It does not set the values of the
 * registers. */
void cursor_prepare(struct cursor *cursor, uint64_t *registers, struct stack_bounds bounds,
                    struct walk_state *state);
void cursor_load(struct cursor *cursor, const struct start *start);
void cursor_load_registers(struct cursor *cursor, const struct jitunwind_registers *registers,
                           bool is_return);
/* Finds the site at the cursor's pc, in the cache or by handling a miss. */
int cursor_locate(struct cursor *cursor, enum site_need need);
/* Like cursor_locate, for a first frame from libunwind. Its pc is said to be a return address, but
 * is treated as an interrupted one if it follows no call. */
int cursor_locate_first(struct cursor *cursor, enum site_need need, bool has_stepped);

/* A step has two halves. cursor_leave applies the rule, which moves the registers to the caller.
 * cursor_arrive finds the caller's site, and checks the return address. */
int cursor_leave(struct cursor *cursor, struct callee *callee);
int cursor_arrive(struct cursor *cursor, const struct callee *callee, enum site_need need);

/* Like cursor_locate, but returns JITUNWIND_END_BAD_RETURN unless the site has a flag. */
int cursor_locate_requiring(struct cursor *cursor, enum site_flags flag);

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
