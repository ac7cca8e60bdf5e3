/* Tests the library's two ways of checking CFI against the code: the cheap confirmation that it
 * uses at call sites, and the full check. */
#include "survey.h"

#include "analysis/instruction.h"
#include "host.h"
#include "walk/ranking.h"

struct judgement {
    bool has_doubt;
    bool is_overruled;
};

static bool judge(struct surveyed *function, struct position position, struct judgement *judgement)
{
    struct cfi_machine machine;
    struct jitunwind_rule rule;
    const struct subject subject = {HOST_ARCH,         &function->code, function->fde.start,
                                    function->fde.end, position,        false};
    if (fde_rule(HOST_ARCH, &function->info, &function->fde, position_address(position), &machine,
                 &rule) != FDE_HAS_RULE ||
        fde_can_resume(&machine)) {
        function->passed_over++;
        return false;
    }
    function->checked++;
    judgement->has_doubt = ranking_needs_check(&subject, &rule);
    judgement->is_overruled =
        ranking_check(&subject, fde_starts_with_no_frame(HOST_ARCH, &machine), &rule);
    return true;
}

/* Wherever the cheap confirmation accepts the CFI, the full check must accept it too. Call sites
 * that the confirmation doubts count as skipped, because a walk gives them the full check
 * anyway. */
void check_call_sites(struct surveyed *function)
{
    for (uint64_t address = function->fde.start; address < function->fde.end;) {
        struct instruction instruction = instruction_at(function, address);
        struct judgement judgement;
        address += instruction.length;
        if ((instruction.flow != FLOW_CALL && instruction.flow != FLOW_CALL_INDIRECT) ||
            !judge(function, (struct position){address, false}, &judgement))
            continue;
        function->passed_over += judgement.has_doubt;
        if (judgement.is_overruled && !judgement.has_doubt)
            fail_at(function, address, "the full check overrules what the cheap one confirms");
    }
}

static bool is_padding(const struct instruction *instruction)
{
    return (instruction->flow == FLOW_NEXT && !instruction->effect_count &&
            !instruction->clobbered) ||
           instruction->flow == FLOW_STOP;
}

/* The full check must never overrule a compiler's CFI, which is right at every reachable
 * instruction. Padding is skipped, because it cannot be reached. It may follow a jump, or a call
 * that never returns. */
void check_data_stands(struct surveyed *function)
{
    bool can_be_reached = true;
    struct instruction instruction;
    for (uint64_t address = function->fde.start; address < function->fde.end;
         address += instruction.length) {
        static unsigned turn;
        struct judgement judgement;
        instruction = instruction_at(function, address);
        can_be_reached |= !is_padding(&instruction);
        if (can_be_reached && turn++ % function->stride == 0 &&
            judge(function, (struct position){address, true}, &judgement) && judgement.is_overruled)
            fail_at(function, address, "the data is overruled");
        can_be_reached &= instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
    }
}
