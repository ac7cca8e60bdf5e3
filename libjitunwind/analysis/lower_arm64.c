/* Converts capstone's ARM64 instructions to struct instruction. capstone's access flags are wrong
 * for many aliases, so operands are identified by their position. */
#include "analysis/instruction.h"
#include "os/process.h"

#include <capstone/capstone.h>
#include <string.h>

static uint8_t wide_register(unsigned name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return (uint8_t)(name - ARM64_REG_X0);
    if (name == ARM64_REG_FP)
        return ARM64_FP;
    if (name == ARM64_REG_LR)
        return ARM64_LR;
    return name == ARM64_REG_SP ? ARM64_SP : NO_REGISTER;
}

static uint8_t wide(const cs_arm64_op *operand)
{
    return operand->type == ARM64_OP_REG ? wide_register(operand->reg) : NO_REGISTER;
}

static uint8_t any_width(const cs_arm64_op *operand)
{
    if (operand->type == ARM64_OP_REG && operand->reg >= ARM64_REG_W0 &&
        operand->reg <= ARM64_REG_W30)
        return (uint8_t)(operand->reg - ARM64_REG_W0);
    return wide(operand);
}

static unsigned left_shift(const cs_arm64_op *operand)
{
    return operand->shift.type == ARM64_SFT_LSL ? operand->shift.value : 0;
}

static int64_t shifted_immediate(const cs_arm64_op *operand)
{
    return (int64_t)((uint64_t)operand->imm << left_shift(operand));
}

static enum flow flow_of(const cs_insn *decoded)
{
    arm64_cc condition = decoded->detail->arm64.cc;
    switch (decoded->id) {
    case ARM64_INS_B:
        return condition == ARM64_CC_INVALID || condition >= ARM64_CC_AL ? FLOW_JUMP : FLOW_BRANCH;
    case ARM64_INS_BC:
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return FLOW_BRANCH;
    case ARM64_INS_BL:
        return FLOW_CALL;
    case ARM64_INS_BLR:
    case ARM64_INS_BLRAA:
    case ARM64_INS_BLRAAZ:
    case ARM64_INS_BLRAB:
    case ARM64_INS_BLRABZ:
        return FLOW_CALL_INDIRECT;
    case ARM64_INS_RET:
    case ARM64_INS_RETAA:
    case ARM64_INS_RETAB:
        return FLOW_RETURN;
    case ARM64_INS_BR:
    case ARM64_INS_BRAA:
    case ARM64_INS_BRAAZ:
    case ARM64_INS_BRAB:
    case ARM64_INS_BRABZ:
        return FLOW_INDIRECT;
    case ARM64_INS_SVC:
        return FLOW_SYSCALL;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
    case ARM64_INS_UDF:
        return FLOW_STOP;
    default:
        return FLOW_NEXT;
    }
}

static void lower_flow(const cs_arm64 *detail, struct instruction *instruction)
{
    const cs_arm64_op *first = detail->operands;
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH ||
        instruction->flow == FLOW_CALL)
        instruction->displacement = detail->op_count ? (int32_t)first[detail->op_count - 1].imm : 0;
    else if (instruction->flow == FLOW_SYSCALL)
        instruction_clobber(instruction, 0);
    else
        instruction->via = detail->op_count ? wide(first) : ARM64_LR;
    if (instruction->flow == FLOW_INDIRECT && instruction->via == ARM64_LR)
        instruction->flow = FLOW_RETURN;
}

static void lower_transfers(const cs_insn *decoded, const cs_arm64_op *memory,
                            struct instruction *instruction)
{
    const cs_arm64_op *first = decoded->detail->arm64.operands;
    unsigned id = decoded->id;
    bool loads = id == ARM64_INS_LDR || id == ARM64_INS_LDUR || id == ARM64_INS_LDP;
    bool stores = id == ARM64_INS_STR || id == ARM64_INS_STUR || id == ARM64_INS_STP;
    uint8_t base = wide_register(memory->mem.base);
    bool is_plain = memory->mem.index == ARM64_REG_INVALID;
    /* The first load of a pair must not overwrite the base register of the second. */
    bool is_reversed = loads && wide(first) == base;
    for (ptrdiff_t i = 0; i < memory - first; i++) {
        const cs_arm64_op *operand = is_reversed ? memory - 1 - i : first + i;
        int64_t offset = memory->mem.disp + (operand - first) * WORD_SIZE;
        if ((loads || stores) && is_plain && wide(operand) != NO_REGISTER)
            instruction_add(instruction, loads ? EFFECT_LOAD : EFFECT_STORE, wide(operand), base,
                            offset);
        else if (!stores && id != ARM64_INS_STLR && id != ARM64_INS_STRB && id != ARM64_INS_STRH)
            instruction_clobber(instruction, any_width(operand));
    }
}

static void lower_access(const cs_insn *decoded, const cs_arm64_op *memory,
                         struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    uint8_t base = wide_register(memory->mem.base);
    const cs_arm64_op *after = memory + 1;
    lower_transfers(decoded, memory, instruction);
    if (after == detail->operands + detail->op_count) {
        if (detail->writeback)
            instruction_add(instruction, EFFECT_ADD, base, base, memory->mem.disp);
    } else if (after->type == ARM64_OP_IMM) {
        instruction_add(instruction, EFFECT_ADD, base, base, after->imm);
    } else {
        instruction_clobber(instruction, base);
    }
}

static bool lower_sum(const cs_arm64 *detail, int sign, struct instruction *instruction)
{
    const cs_arm64_op *operands = detail->operands;
    uint8_t target = wide(&operands[0]);
    if (detail->op_count != 3 || target == NO_REGISTER)
        return false;
    const cs_arm64_op *addend = &operands[2];
    if (addend->type == ARM64_OP_IMM) {
        instruction_add(instruction, EFFECT_ADD, target, wide(&operands[1]),
                        sign * shifted_immediate(addend));
        return true;
    }
    bool scales = addend->shift.type <= ARM64_SFT_LSL && left_shift(addend) < INSERTED_BITS;
    instruction_add_indexed(instruction,
                            (struct effect){EFFECT_COMBINE, target, wide(&operands[1]),
                                            scales ? wide(addend) : NO_REGISTER,
                                            scales ? sign * (1 << left_shift(addend)) : sign});
    return true;
}

/* The size of a frame that spills SVE registers depends on this machine's vector length. Compilers
 * compute it with addvl, addpl and rdvl, or with cntb, incb and decb and their wider forms. */
static bool lower_vector_length(const cs_insn *decoded, struct instruction *instruction)
{
    enum { PREDICATE_SHARE = 8, FIELD = 0x1f };
    uint32_t word;
    memcpy(&word, decoded->bytes, sizeof word);
    uint8_t target = wide(&decoded->detail->arm64.operands[0]);
    int64_t length = process.vector_length;
    int64_t factor = (int32_t)(word << 21) >> 26;
    int64_t elements = (length >> (word >> 22 & 3)) * ((word >> 16 & 0xf) + 1);
    if (length == 0)
        return false;
    if ((word & 0xffa0f800) == 0x04205000)
        instruction_add(instruction, EFFECT_ADD, target, word >> 16 & FIELD,
                        factor * (word >> 22 & 1 ? length / PREDICATE_SHARE : length));
    else if ((word & 0xfffff800) == 0x04bf5000)
        instruction_add(instruction, EFFECT_CONSTANT, target, NO_REGISTER, factor * length);
    else if ((word & 0xff30ffe0) == 0x0420e3e0)
        instruction_add(instruction, EFFECT_CONSTANT, target, NO_REGISTER, elements);
    else if ((word & 0xff30fbe0) == 0x0430e3e0)
        instruction_add(instruction, EFFECT_ADD, target, target,
                        word >> 10 & 1 ? -elements : elements);
    else
        return false;
    return true;
}

static bool lower_product(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64_op *operands = decoded->detail->arm64.operands;
    bool shifts = decoded->id == ARM64_INS_LSL;
    if (wide(operands) == NO_REGISTER ||
        (shifts && (operands[2].type != ARM64_OP_IMM || operands[2].imm >= INSERTED_BITS)))
        return false;
    instruction_add_indexed(instruction,
                            (struct effect){EFFECT_SCALE, wide(&operands[0]), wide(&operands[1]),
                                            wide(&operands[2]), shifts ? 1 << operands[2].imm : 0});
    return true;
}

static bool lower_move(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64_op *operands = decoded->detail->arm64.operands;
    uint8_t target = any_width(&operands[0]);
    bool is_wide = wide(&operands[0]) != NO_REGISTER;
    if (operands[1].type != ARM64_OP_IMM) {
        instruction_add(instruction, EFFECT_ADD, target, wide(&operands[1]), 0);
        return is_wide;
    }
    if (decoded->id == ARM64_INS_MOVK) {
        instruction_add_indexed(instruction, (struct effect){EFFECT_INSERT, target, target,
                                                             (uint8_t)left_shift(&operands[1]),
                                                             (uint16_t)operands[1].imm});
        return true;
    }
    int64_t value = shifted_immediate(&operands[1]);
    if (decoded->id == ARM64_INS_MOVN)
        value = ~value;
    instruction_add(instruction, EFFECT_CONSTANT, target, NO_REGISTER,
                    is_wide ? value : (int64_t)(uint32_t)value);
    return true;
}

/* Returns false if the first operand gets a value that is not tracked. */
static bool lower_data(const cs_insn *decoded, struct instruction *instruction)
{
    switch (decoded->id) {
    case ARM64_INS_ADD:
        return lower_sum(&decoded->detail->arm64, 1, instruction);
    case ARM64_INS_SUB:
        return lower_sum(&decoded->detail->arm64, -1, instruction);
    case ARM64_INS_LSL:
    case ARM64_INS_MUL:
        return lower_product(decoded, instruction);
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ:
    case ARM64_INS_MOVN:
    case ARM64_INS_MOVK:
        return lower_move(decoded, instruction);
    case ARM64_INS_CMP:
    case ARM64_INS_CMN:
    case ARM64_INS_TST:
    case ARM64_INS_CCMP:
    case ARM64_INS_CCMN:
    /* Signing an address can be ignored, since the walk strips every return address. */
    case ARM64_INS_PACIA:
    case ARM64_INS_PACIB:
    case ARM64_INS_AUTIA:
    case ARM64_INS_AUTIB:
    case ARM64_INS_XPACI:
        return true;
    default:
        return lower_vector_length(decoded, instruction);
    }
}

void lower_arm64(const struct cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    instruction->flow = (uint8_t)flow_of(decoded);
    if (instruction->flow != FLOW_NEXT) {
        lower_flow(detail, instruction);
        return;
    }
    for (unsigned i = 0; i < detail->op_count; i++) {
        if (detail->operands[i].type == ARM64_OP_MEM) {
            lower_access(decoded, &detail->operands[i], instruction);
            return;
        }
    }
    if (detail->op_count > 0 && !lower_data(decoded, instruction))
        instruction_clobber(instruction, any_width(&detail->operands[0]));
}
