/* Explores every path from an instruction, within limits, and calls a visitor at each instruction.
 * Paths that cross the fewest calls come first. A call may never return, and the bytes after it are
 * then some other code, so each call that is crossed weakens the evidence. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/machine.h"

struct limits {
    unsigned instructions;
    bool cross_calls;
    bool prefers_sp; /* a rule found from the entry should count from SP, not FP */
    bool guessed_entry;
    /* A proof must set this, since the position of a switch's cases is a guess. */
    bool skips_switches;
};

struct path {
    uint64_t address;
    struct machine machine;
    unsigned since_indirect_call; /* in instructions */
    bool may_be_outside;          /* it starts at what may be a case, or may be the next function */
    /* The path has crossed a call or a computed goto, and nothing since has shown that it is in a
     * function's body. */
    bool is_unconfirmed;
    bool has_computed_goto;
    bool may_have_left; /* it was already unconfirmed at its first computed goto */
    /* The number of instructions since the path jumped far back, as it does to a function's cold
     * part. Cold parts of different functions are adjacent, and often end with a call that never
     * returns. */
    unsigned since_cold;
    bool has_crossed_cold_call;
    /* The target of the last call that had the same SP as the first, or 0 if that call was
     * indirect. */
    uint64_t callee;
};

enum verdict { PATH_GOES_ON, PATH_ENDS, SEARCH_ENDS };

/* A visitor is called before each instruction runs. If it returns PATH_GOES_ON for an indirect
 * jump, the jump is assumed to stay in the function, and the code after it is explored as the next
 * case. */
typedef enum verdict path_visitor(void *argument, const struct path *path,
                                  const struct instruction *instruction);

void path_start(const struct arch *arch, uint64_t address, struct path *path);

/* Explores from *path, which it uses as its working storage. */
void paths_follow(const struct subject *subject, struct limits limits, struct path *path,
                  path_visitor *visit, void *argument);

/* clang's outliner moves runs of instructions into short functions, which may then change their
 * caller's SP, FP or saved registers. They go straight to a return or a jump. */
struct outlined {
    uint64_t start;
    uint64_t end; /* the address of that return or jump */
    uint32_t
        written; /* SP and the callee-saved registers that it sets; 0 for an ordinary function */
    bool returns;
};

struct outlined outlined_at(const struct subject *subject, uint64_t start);
void outlined_run(const struct subject *subject, struct outlined code, struct machine *machine);

static inline bool subject_holds(const struct subject *subject, uint64_t address)
{
    return address >= subject->start && (subject->end == 0 || address < subject->end);
}

static inline uint64_t jump_target(const struct path *path, const struct instruction *instruction)
{
    return path->address + (uint64_t)instruction->displacement;
}

/* Recognises a switch. A compiler's jump table holds offsets, so the jump's target is a sum. */
static inline bool is_switch(const struct path *path, const struct instruction *instruction)
{
    return instruction->flow == FLOW_INDIRECT &&
           machine_register(&path->machine, instruction->via).kind == VALUE_COMPUTED;
}

/* Returns whether an indirect jump that is not a switch may be a computed goto, rather than a tail
 * call. Linkers' stubs, and compilers' tail calls on ARM64, can be ruled out: they jump through a
 * pointer at a fixed address, or through a register that is reserved for them. */
static inline bool may_be_computed_goto(const struct arch *arch,
                                        const struct instruction *instruction)
{
    if (arch->call_push)
        return instruction->flow == FLOW_SWITCH ||
               (instruction->via != NO_REGISTER && instruction->via != X64_R11);
    return instruction->via != ARM64_X16 && instruction->via != ARM64_X17;
}

/* The part of a function that an instruction shows itself to be in. A prologue saves callee-saved
 * registers. Only a body uses them, or makes a call. */
enum role { ROLE_UNKNOWN, ROLE_PROLOGUE, ROLE_BODY };
enum role instruction_role(const struct arch *arch, const struct instruction *instruction);
