/* Converts capstone's x86-64 instructions to struct instruction. */
#include "analysis/instruction.h"

#include <capstone/capstone.h>

static uint8_t wide_register(unsigned name)
{
    static const uint16_t names[] = {X86_REG_RAX, X86_REG_RDX, X86_REG_RCX, X86_REG_RBX,
                                     X86_REG_RSI, X86_REG_RDI, X86_REG_RBP, X86_REG_RSP};
    if (name >= X86_REG_R8 && name <= X86_REG_R15)
        return (uint8_t)(X64_R8 + name - X86_REG_R8);
    for (size_t number = 0; number < sizeof names / sizeof *names; number++) {
        if (names[number] == name)
            return (uint8_t)number;
    }
    return NO_REGISTER;
}

static uint8_t any_width_register(unsigned name)
{
    static const uint16_t parts[][4] = {
        {X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_ESI, X86_REG_SI, X86_REG_SIL, X86_REG_SIL},
        {X86_REG_EDI, X86_REG_DI, X86_REG_DIL, X86_REG_DIL},
        {X86_REG_EBP, X86_REG_BP, X86_REG_BPL, X86_REG_BPL},
        {X86_REG_ESP, X86_REG_SP, X86_REG_SPL, X86_REG_SPL},
    };
    if (name >= X86_REG_R8B && name <= X86_REG_R15W) /* r8 to r15, in each of three widths */
        return (uint8_t)(X64_R8 + (name - X86_REG_R8B) % (X64_R15 + 1 - X64_R8));
    for (size_t number = 0; number < sizeof parts / sizeof *parts; number++) {
        const uint16_t *part = parts[number];
        if (name == part[0] || name == part[1] || name == part[2] || name == part[3])
            return (uint8_t)number;
    }
    return wide_register(name);
}

static uint8_t wide(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? wide_register(operand->reg) : NO_REGISTER;
}

/* Returns the base of a memory operand that is just a register and a displacement, or
 * NO_REGISTER. */
static uint8_t plain_base(const cs_x86_op *operand)
{
    bool is_plain = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                    operand->mem.segment == X86_REG_INVALID;
    return is_plain ? wide_register(operand->mem.base) : NO_REGISTER;
}

static uint8_t fetch(const cs_x86_op *operand, struct instruction *instruction)
{
    if (operand->type != X86_OP_MEM)
        return wide(operand);
    return instruction_fetch(instruction, plain_base(operand), operand->mem.disp);
}

static bool in_group(const cs_insn *decoded, uint8_t group)
{
    for (unsigned i = 0; i < decoded->detail->groups_count; i++) {
        if (decoded->detail->groups[i] == group)
            return true;
    }
    return false;
}

static enum flow flow_of(const cs_insn *decoded)
{
    const cs_x86_op *first = decoded->detail->x86.operands;
    /* Zero bytes decode as an addition, but are really unused memory. */
    if (decoded->bytes[0] == 0 && decoded->bytes[1] == 0)
        return FLOW_STOP;
    switch (decoded->id) {
    case X86_INS_JMP:
        if (first->type == X86_OP_MEM && first->mem.index != X86_REG_INVALID)
            return FLOW_SWITCH;
        return first->type == X86_OP_IMM ? FLOW_JUMP : FLOW_INDIRECT;
    case X86_INS_CALL:
        return first->type == X86_OP_IMM ? FLOW_CALL : FLOW_CALL_INDIRECT;
    /* Any arguments that it pops lie above the CFA, and so do not matter. */
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_SYSCALL:
        return FLOW_SYSCALL;
    case X86_INS_INT3:
    case X86_INS_HLT:
    case X86_INS_UD2:
    case X86_INS_IRETQ:
    case X86_INS_RETF:
    case X86_INS_LJMP:
        return FLOW_STOP;
    default:
        return in_group(decoded, X86_GRP_BRANCH_RELATIVE) ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static bool lower_move(const cs_x86_op *to, const cs_x86_op *from, struct instruction *instruction)
{
    if (to->type == X86_OP_MEM) {
        instruction_add(instruction, EFFECT_STORE, wide(from), plain_base(to), to->mem.disp);
    } else if (from->type == X86_OP_IMM && to->size >= sizeof(uint32_t)) {
        instruction_add(instruction, EFFECT_CONSTANT, any_width_register(to->reg), NO_REGISTER,
                        to->size == WORD_SIZE ? from->imm : (int64_t)(uint32_t)from->imm);
    } else if (from->type == X86_OP_IMM && to->reg == X86_REG_AL) {
        /* musl's thread exit clears eax and then sets al, so this is treated as setting all of rax.
         * Only system call numbers depend on that. */
        instruction_add(instruction, EFFECT_CONSTANT, X64_RAX, NO_REGISTER, (uint8_t)from->imm);
    } else if (wide(to) == NO_REGISTER) {
        return false;
    } else if (from->type == X86_OP_MEM) {
        instruction_add(instruction, EFFECT_LOAD, wide(to), plain_base(from), from->mem.disp);
    } else {
        instruction_add(instruction, EFFECT_ADD, wide(to), wide(from), 0);
    }
    return true;
}

static bool lower_sum(const cs_x86_op *to, const cs_x86_op *addend, int sign,
                      struct instruction *instruction)
{
    if (wide(to) == NO_REGISTER)
        return false;
    if (addend->type == X86_OP_IMM)
        instruction_add(instruction, EFFECT_ADD, wide(to), wide(to),
                        sign * (int64_t)(int32_t)addend->imm);
    else
        instruction_add_indexed(
            instruction, (struct effect){EFFECT_COMBINE, wide(to), wide(to), wide(addend), sign});
    return true;
}

static bool lower_address(const cs_x86_op *to, const cs_x86_op *from,
                          struct instruction *instruction)
{
    if (wide(to) == NO_REGISTER)
        return false;
    if (from->mem.index == X86_REG_INVALID)
        instruction_add(instruction, EFFECT_ADD, wide(to), plain_base(from), from->mem.disp);
    else
        instruction_add_indexed(instruction, (struct effect){EFFECT_COMBINE, wide(to),
                                                             wide_register(from->mem.base),
                                                             NO_REGISTER, from->mem.scale});
    return true;
}

/* Returns false if the instruction writes a value that is not tracked. */
static bool lower_data(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *operands = decoded->detail->x86.operands;
    switch (decoded->id) {
    case X86_INS_PUSH:
        instruction_push(instruction, fetch(&operands[0], instruction));
        return true;
    case X86_INS_PUSHFQ:
        instruction_push(instruction, NO_REGISTER);
        return true;
    case X86_INS_POP:
        instruction_pop(instruction, operands->type == X86_OP_MEM ? X64_OPERAND : wide(operands));
        if (operands->type == X86_OP_MEM)
            instruction_add(instruction, EFFECT_STORE, X64_OPERAND, plain_base(operands),
                            operands->mem.disp);
        return true;
    case X86_INS_POPFQ:
        instruction_pop(instruction, NO_REGISTER);
        return true;
    case X86_INS_LEAVE:
        instruction_add(instruction, EFFECT_ADD, X64_RSP, X64_RBP, 0);
        instruction_pop(instruction, X64_RBP);
        return true;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        return lower_move(&operands[0], &operands[1], instruction);
    case X86_INS_LEA:
        return lower_address(&operands[0], &operands[1], instruction);
    case X86_INS_ADD:
        return lower_sum(&operands[0], &operands[1], 1, instruction);
    case X86_INS_SUB:
        return lower_sum(&operands[0], &operands[1], -1, instruction);
    case X86_INS_CMPXCHG: /* capstone omits this output */
        instruction_clobber(instruction, X64_RAX);
        return false;
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_NOP:
        return true;
    default:
        return false;
    }
}

static void clobber_outputs(const cs_detail *detail, struct instruction *instruction)
{
    for (unsigned i = 0; i < detail->x86.op_count; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_REG && operand->access != CS_AC_READ)
            instruction_clobber(instruction, any_width_register(operand->reg));
    }
    for (unsigned i = 0; i < detail->regs_write_count; i++)
        instruction_clobber(instruction, any_width_register(detail->regs_write[i]));
}

void lower_x64(const struct cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *first = decoded->detail->x86.operands;
    instruction->flow = (uint8_t)flow_of(decoded);
    switch (instruction->flow) {
    case FLOW_JUMP:
    case FLOW_BRANCH:
    case FLOW_CALL:
        instruction->displacement = (int32_t)first->imm;
        break;
    case FLOW_INDIRECT:
        instruction->via = fetch(first, instruction);
        break;
    case FLOW_SYSCALL:
        instruction->clobbered = BIT(X64_RAX) | BIT(X64_RCX) | BIT(X64_R11);
        break;
    case FLOW_NEXT:
        if (!lower_data(decoded, instruction))
            clobber_outputs(decoded->detail, instruction);
        break;
    default:
        break;
    }
}
