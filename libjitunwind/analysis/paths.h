/* Following every path from an instruction, those with the fewest calls first: a call may never
 * return, and then what follows it is some other code. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/machine.h"

struct limits {
    unsigned instructions;
    bool cross_calls;
    bool prefers_sp; /* as the base of a rule that is found from the entry */
    bool doubts_entry;
    bool skips_switches; /* where a switch's cases lie is a guess, which a proof cannot use */
};

struct path {
    uint64_t address;
    struct machine machine;
    unsigned since_indirect_call; /* in instructions */
    bool may_be_outside;          /* it starts at what could be a case, or the next function */
    /* It has gone past a call or a computed goto, and nothing since shows a function's body. */
    bool is_unconfirmed;
    bool has_computed_goto;
    bool may_have_left; /* it came to its first one unconfirmed */
    /* Instructions since it jumped far back, as to a cold part. Those lie one after another, and
     * often end with a call that never returns. */
    unsigned since_cold;
    bool has_crossed_cold_call;
    uint64_t callee; /* of its last call at the depth of the first, or 0 if that was indirect */
};

enum verdict { PATH_GOES_ON, PATH_ENDS, SEARCH_ENDS };

/* Called before each instruction runs. With PATH_GOES_ON, an indirect jump is taken to stay in the
 * function, whose next case follows it. */
typedef enum verdict path_visitor(void *argument, const struct path *path,
                                  const struct instruction *instruction);

void path_start(const struct arch *arch, uint64_t address, struct path *path);

/* Changes path as it goes. */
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

/* A compiler's table holds distances, so the target is a sum. */
static inline bool is_switch(const struct path *path, const struct instruction *instruction)
{
    return instruction->flow == FLOW_INDIRECT &&
           machine_register(&path->machine, instruction->via).kind == VALUE_COMPUTED;
}

/* Any other indirect jump may be a tail call too. Linkers' stubs, and compilers' tail calls on
 * ARM64, go through a pointer at a fixed address or through a register that is kept for them. */
static inline bool may_be_computed_goto(const struct arch *arch,
                                        const struct instruction *instruction)
{
    if (arch->call_push)
        return instruction->flow == FLOW_SWITCH ||
               (instruction->via != NO_REGISTER && instruction->via != X64_R11);
    return instruction->via != ARM64_X16 && instruction->via != ARM64_X17;
}

/* What an instruction shows about the code that it is in. A function saves a register before it
 * uses it, and has a frame when it calls. */
enum sign { SIGN_NONE, SIGN_OF_PROLOGUE, SIGN_OF_BODY };
enum sign instruction_sign(const struct arch *arch, const struct instruction *instruction);
