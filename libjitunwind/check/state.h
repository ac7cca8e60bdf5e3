/* What the checker knows about the registers and the frame, on one path through a function. It is
 * expressed in the terms of a rule: the caller's registers, and offsets from the CFA. */
#pragma once

#include "analysis/instruction.h"

enum content_kind {
    CONTENT_UNKNOWN,
    CONTENT_OTHER, /* a value that the function computed, and so none of the caller's */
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
    struct frame_slot slots[MAX_SLOTS]; /* the slots that have held a CALLERS or FRAME value */
    int32_t vector_slots[JITUNWIND_VECTOR_COUNT];
    /* The distance from SP to the CFA, before SP moved by a variable amount. */
    int32_t offset_before_move;
    uint64_t escaped; /* a mask of the caller's values that were stored in untracked memory */
    uint8_t slot_count;
    bool is_from_entry; /* the path began at the entry, so it has seen every save */
    bool has_switched;  /* the code switched stack or context, so it proves nothing more */
    bool is_assumed;    /* part of the state came from a rule, which an exit will test */
};

/* Sets the state by assuming that a rule is true. is_first says that the rule is that of the
 * function's first instruction. */
void state_assume(const struct arch *arch, const struct jitunwind_rule *rule, bool is_first,
                  struct state *state);
/* Applies all of an instruction except its control flow. given_up has the registers that the rule
 * marks as lost. They may get their values back in ways that are not tracked, so a write makes them
 * unknown. */
void state_execute(const struct arch *arch, struct state *state,
                   const struct instruction *instruction, uint32_t given_up);
/* Records where an ARM64 instruction saves vector registers, if it does. */
void state_note_vectors(struct state *state, uint32_t word);
/* Applies a call's effect on the caller's registers. */
void state_call(const struct arch *arch, struct state *state);

/* Compares a rule with the state. If the state does not know the register that the rule counts
 * from, it takes that value from the rule. */
struct jitunwind_finding state_judge(const struct arch *arch, struct state *state,
                                     const struct jitunwind_rule *rule);
/* Compares a rule with the state while a callee runs, which is when a walk relies on it. The callee
 * overwrites whatever lies below SP. */
struct jitunwind_finding state_judge_call(const struct arch *arch, struct state *state,
                                          const struct jitunwind_rule *rule);
/* Checks, at a return instruction, that the whole frame has been popped. */
struct jitunwind_finding state_judge_exit(const struct arch *arch, const struct state *state);
