/* What is known about the registers and the frame on one path through a function. It is kept in the
 * terms of a rule: the caller's registers, and distances from the CFA. */
#pragma once

#include "analysis/instruction.h"

enum content_kind {
    CONTENT_UNKNOWN,
    CONTENT_OTHER, /* something that the function has worked out, so nothing of the caller's */
    CONTENT_CONSTANT,
    CONTENT_CALLERS, /* the caller's value of register `number`, or its RETURN_ADDRESS */
    CONTENT_FRAME,   /* the CFA + number */
};

enum { RETURN_ADDRESS = REGISTER_COUNT, MAX_SLOTS = 24, NOT_STORED = INT32_MIN };

struct content {
    uint8_t kind;
    int32_t number;
};

struct frame_slot {
    int32_t offset;
    struct content content;
};

struct state {
    struct content registers[REGISTER_COUNT];
    struct frame_slot slots[MAX_SLOTS]; /* those that have held a CALLERS or FRAME value */
    int32_t vector_slots[JITUNWIND_VECTOR_COUNT];
    int32_t offset_before_move; /* from SP to the CFA, before SP moved by an amount that varies */
    uint64_t escaped; /* the caller's values that have been stored where they are not followed */
    uint8_t slot_count;
    bool is_from_entry; /* so nothing has been saved unseen */
    bool has_switched;  /* to another stack or context, about which the code proves nothing */
    bool is_assumed;    /* something in it was taken from a rule, and an exit will test that */
};

/* Takes a rule to be true. is_first says that it is that of the function's first instruction. */
void state_assume(const struct arch *arch, const struct jitunwind_rule *rule, bool is_first,
                  struct state *state);
/* Everything but the instruction's flow. A register that the rule gives up on may get its value
 * back in a way that is not followed. */
void state_execute(const struct arch *arch, struct state *state,
                   const struct instruction *instruction, uint32_t given_up);
/* For an ARM64 instruction, which may save vector registers. */
void state_note_vectors(struct state *state, uint32_t word);
/* What a callee does to its caller. */
void state_call(const struct arch *arch, struct state *state);

/* Where the state does not know the register that the rule counts from, it learns it from the rule.
 */
struct jitunwind_finding state_judge(const struct arch *arch, struct state *state,
                                     const struct jitunwind_rule *rule);
/* While a callee runs, which a walk from there relies on. It overwrites whatever lies below SP. */
struct jitunwind_finding state_judge_call(const struct arch *arch, struct state *state,
                                          const struct jitunwind_rule *rule);
/* At a return instruction. */
struct jitunwind_finding state_judge_exit(const struct arch *arch, const struct state *state);
