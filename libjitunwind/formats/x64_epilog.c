/* Derives the rule inside an x86-64 epilog. The Windows convention, in Microsoft's "x64 prolog and
 * epilog", restricts epilogs so that an unwinder can recognise them: one adjustment of RSP, some
 * pops, and a return or a jump. CoreCLR's OSR (on-stack replacement) methods adjust RSP twice. */
#include "arch/x64_encoding.h"
#include "formats/formats.h"
#include "formats/rule.h"

#include <string.h>

enum { LONGEST_STEP = 8, MAX_STEPS = 20, HIGH_REGISTERS = 8 };

struct step {
    uint8_t rex;
    const uint8_t *opcode;
    uint64_t opcode_address;
};

static int32_t immediate(const uint8_t *at, size_t size)
{
    int32_t wide;
    memcpy(&wide, at, sizeof wide);
    return size == sizeof(int8_t) ? (int8_t)*at : wide;
}

/* Returns the size of the immediate in `add $n, %rsp`, or 0 for any other instruction. */
static size_t stack_adjustment(struct step step)
{
    if (step.rex != (OPCODE_REX | REX_W) || step.opcode[1] != MODRM_ADD_RSP)
        return 0;
    if (step.opcode[0] == OPCODE_ARITHMETIC_IMM8)
        return sizeof(int8_t);
    return step.opcode[0] == OPCODE_ARITHMETIC_IMM32 ? sizeof(int32_t) : 0;
}

/* Returns whether a jump follows a pop. That tells a fragment's tail call from a jump back to its
 * parent. */
static bool follows_pop(struct reader *code, uint64_t address)
{
    uint8_t previous;
    return reader_get(code, address - 1, &previous, 1) &&
           (previous & ~OPCODE_REGISTER_MASK) == OPCODE_POP;
}

static bool leaves(const struct function *function, struct reader *code, struct step step,
                   bool has_popped, bool has_fragments)
{
    const uint8_t *opcode = step.opcode;
    if (opcode[0] == OPCODE_RET || (opcode[0] == OPCODE_REP && opcode[1] == OPCODE_RET))
        return true;
    /* These forms are tail calls. Any other indirect jump is a switch. */
    if (opcode[0] == OPCODE_GROUP5 && modrm_reg(opcode[1]) == GROUP5_JMP)
        return has_popped || (step.rex & REX_W) || opcode[1] == MODRM_JMP_RIP_RELATIVE;
    if (opcode[0] != OPCODE_JMP_REL8 && opcode[0] != OPCODE_JMP_REL32)
        return false;
    size_t length = opcode[0] == OPCODE_JMP_REL8 ? REL8_LENGTH : REL32_LENGTH;
    uint64_t target = step.opcode_address + length + (uint64_t)immediate(opcode + 1, length - 1);
    if (has_popped)
        return true;
    if (target > function->start && target < function->end)
        return false;
    return !has_fragments || follows_pop(code, step.opcode_address);
}

bool x64_epilog_rule(const struct function *function, struct reader *code, uint64_t pc,
                     bool has_fragments, struct jitunwind_rule *rule)
{
    int64_t depth = 0;
    rule_at_entry(&arch_x64, JITUNWIND_SOURCE_X64_UNWIND_INFO, rule);
    for (int i = 0; i < MAX_STEPS && pc < function->end && offset_is_sane(depth); i++) {
        uint8_t bytes[LONGEST_STEP] = {0};
        if (reader_get_some(code, pc, bytes, sizeof bytes) == 0)
            return false;
        bool has_rex = (bytes[0] & REX_MASK) == OPCODE_REX;
        const struct step step = {has_rex ? bytes[0] : 0, bytes + has_rex, pc + has_rex};
        size_t adjustment = stack_adjustment(step);

        if (adjustment) {
            depth += immediate(step.opcode + 2, adjustment);
            pc = step.opcode_address + 2 + adjustment;
        } else if ((*step.opcode & ~OPCODE_REGISTER_MASK) == OPCODE_POP) {
            unsigned number = x64_register_from_encoding((*step.opcode & OPCODE_REGISTER_MASK) +
                                                         (step.rex & REX_B ? HIGH_REGISTERS : 0U));
            if (BIT(number) & X64_CALLEE_SAVED)
                rule_save(rule, number, (int32_t)depth);
            depth += WORD_SIZE;
            pc = step.opcode_address + 1;
        } else {
            /* An addition to RSP without pops proves no epilog. It may free a dynamic allocation,
             * before a local jump. */
            bool has_popped = rule->saved != 0;
            rule->cfa_offset = (int32_t)depth + WORD_SIZE;
            rule_count_from_cfa(rule, rule->cfa_offset);
            return depth >= 0 && leaves(function, code, step, has_popped, has_fragments);
        }
    }
    return false;
}
