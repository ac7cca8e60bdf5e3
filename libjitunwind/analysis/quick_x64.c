/* The quick decoder for the common x86-64 instructions. It follows the opcode maps in volume 2 of
 * Intel's manual. */
#include "analysis/instruction.h"
#include "arch/x64_encoding.h"

#include <string.h>

enum { REX_R = 4, REX_X = 2, HIGH_REGISTERS = 8 };
enum { PREFIX_SIZE = 0x66, PREFIX_REPNE = 0xf2, MAX_PREFIXES = 8 };
enum { GROUP1_ADD = 0, GROUP1_SUB = 5, GROUP1_CMP = 7 };

struct decoding {
    const uint8_t *at;
    struct instruction *instruction;
    uint8_t rex;
    uint8_t repeat; /* the last of the F2 and F3 prefixes */
    bool is_short;  /* it has the operand size prefix */
    bool has_segment;
    /* The fields of the ModRM operand. reg and rm are numbered as in the encoding, but base is a
     * DWARF number. */
    uint8_t reg;
    uint8_t rm; /* NO_REGISTER for a memory operand */
    uint8_t base;
    bool has_index;
    int32_t displacement;
};

static int32_t take_signed(struct decoding *decoding, size_t size)
{
    int32_t wide;
    memcpy(&wide, decoding->at, sizeof wide);
    decoding->at += size;
    return size == sizeof(int8_t) ? (int8_t)wide : size == sizeof(int16_t) ? (int16_t)wide : wide;
}

static bool is_wide(const struct decoding *decoding)
{
    return decoding->rex & REX_W;
}

/* Reads an immediate of the operand's size, but of no more than four bytes. */
static int32_t take_immediate(struct decoding *decoding, bool is_byte)
{
    bool is_short = decoding->is_short && !is_wide(decoding);
    return take_signed(decoding, is_byte ? 1 : is_short ? sizeof(int16_t) : sizeof(int32_t));
}

static uint8_t extended(const struct decoding *decoding, unsigned bits, uint8_t rex_bit)
{
    return (uint8_t)((bits & OPCODE_REGISTER_MASK) +
                     (decoding->rex & rex_bit ? HIGH_REGISTERS : 0));
}

static uint8_t dwarf(uint8_t encoding)
{
    return encoding == NO_REGISTER ? NO_REGISTER : (uint8_t)x64_register_from_encoding(encoding);
}

static void take_modrm(struct decoding *decoding)
{
    uint8_t modrm = *decoding->at++;
    unsigned mod = modrm >> 6;
    unsigned base = modrm & OPCODE_REGISTER_MASK;
    decoding->reg = extended(decoding, modrm_reg(modrm), REX_R);
    decoding->rm = mod == MOD_REGISTER ? extended(decoding, base, REX_B) : NO_REGISTER;
    if (mod == MOD_REGISTER)
        return;
    if (base == RM_SIB) {
        decoding->has_index = extended(decoding, modrm_reg(*decoding->at), REX_X) != RM_SIB;
        base = *decoding->at++ & OPCODE_REGISTER_MASK;
    }
    bool has_base = mod != 0 || base != RM_DISP32;
    decoding->base = has_base ? dwarf(extended(decoding, base, REX_B)) : NO_REGISTER;
    decoding->instruction->read = has_base ? BIT(decoding->base) : 0;
    if (mod != 0 || !has_base)
        decoding->displacement = take_signed(decoding, mod == 1 ? 1 : sizeof(int32_t));
}

/* Returns the base of a memory operand that is just a register and a displacement, or
 * NO_REGISTER. */
static uint8_t plain_base(const struct decoding *decoding)
{
    return decoding->has_index || decoding->has_segment ? NO_REGISTER : decoding->base;
}

static bool writes(struct decoding *decoding, uint8_t encoding, bool is_byte)
{
    if (is_byte && !decoding->rex && encoding != NO_REGISTER)
        encoding %= 4; /* ah, ch, dh and bh */
    instruction_clobber(decoding->instruction, dwarf(encoding));
    return true;
}

static bool writes_all(struct decoding *decoding, uint32_t registers)
{
    decoding->instruction->clobbered |= registers;
    return true;
}

static bool has_effect(struct decoding *decoding, enum effect_kind kind, uint8_t target,
                       uint8_t source, int64_t immediate)
{
    instruction_add(decoding->instruction, kind, target, source, immediate);
    return true;
}

static bool combines(struct decoding *decoding, uint8_t target, uint8_t source, uint8_t index,
                     int32_t scale)
{
    instruction_add_indexed(decoding->instruction,
                            (struct effect){EFFECT_COMBINE, target, source, index, scale});
    return true;
}

static bool pushes(struct decoding *decoding, uint8_t source)
{
    instruction_push(decoding->instruction, source);
    return !decoding->is_short;
}

static bool flows(struct decoding *decoding, enum flow flow)
{
    decoding->instruction->flow = (uint8_t)flow;
    return true;
}

/* The displacement is from the instruction's end here. quick_decode_x64 adds the length. */
static bool jumps(struct decoding *decoding, enum flow flow, size_t size)
{
    decoding->instruction->displacement = take_signed(decoding, size);
    return flows(decoding, flow) && !decoding->is_short;
}

static bool computes_with_immediate(struct decoding *decoding, unsigned operation, uint8_t target,
                                    bool is_byte, int32_t immediate)
{
    if (is_wide(decoding) && !is_byte && (operation == GROUP1_ADD || operation == GROUP1_SUB))
        return target == NO_REGISTER ||
               has_effect(decoding, EFFECT_ADD, dwarf(target), dwarf(target),
                          operation == GROUP1_ADD ? immediate : -(int64_t)immediate);
    return operation == GROUP1_CMP || writes(decoding, target, is_byte);
}

/* add, or, adc, sbb, and, sub, xor and cmp each have the same six forms. */
static bool decode_arithmetic(struct decoding *decoding, uint8_t opcode)
{
    enum { FULL_SIZE = 1, TO_REGISTER = 2, TO_ACCUMULATOR = 4, FORMS = 6 };
    unsigned operation = opcode / 8;
    bool is_byte = !(opcode & FULL_SIZE);
    if (opcode % 8 >= FORMS)
        return false;
    if (opcode & TO_ACCUMULATOR)
        return computes_with_immediate(decoding, operation, 0, is_byte,
                                       take_immediate(decoding, is_byte));
    take_modrm(decoding);
    uint8_t target = opcode & TO_REGISTER ? decoding->reg : decoding->rm;
    uint8_t other = opcode & TO_REGISTER ? decoding->rm : decoding->reg;
    if (is_wide(decoding) && !is_byte && target != NO_REGISTER &&
        (operation == GROUP1_ADD || operation == GROUP1_SUB))
        return combines(decoding, dwarf(target), dwarf(target), dwarf(other),
                        operation == GROUP1_ADD ? 1 : -1);
    return operation == GROUP1_CMP || writes(decoding, target, is_byte);
}

static bool decode_move(struct decoding *decoding, bool is_byte, bool to_register)
{
    take_modrm(decoding);
    bool is_whole = is_wide(decoding) && !is_byte;
    uint8_t target = to_register ? decoding->reg : decoding->rm;
    uint8_t source = to_register ? decoding->rm : decoding->reg;
    if (target == NO_REGISTER)
        return has_effect(decoding, EFFECT_STORE, is_whole ? dwarf(source) : NO_REGISTER,
                          plain_base(decoding), decoding->displacement);
    if (!is_whole)
        return writes(decoding, target, is_byte);
    if (source == NO_REGISTER)
        return has_effect(decoding, EFFECT_LOAD, dwarf(target), plain_base(decoding),
                          decoding->displacement);
    return has_effect(decoding, EFFECT_ADD, dwarf(target), dwarf(source), 0);
}

static bool moves_immediate(struct decoding *decoding, uint8_t target, bool is_byte, int64_t value)
{
    if (target == NO_REGISTER)
        return has_effect(decoding, EFFECT_STORE, NO_REGISTER, plain_base(decoding),
                          decoding->displacement);
    if (is_byte && target == 0) /* see lower_move in lower_x64.c */
        return has_effect(decoding, EFFECT_CONSTANT, X64_RAX, NO_REGISTER, (uint8_t)value);
    if (is_byte || (decoding->is_short && !is_wide(decoding)))
        return writes(decoding, target, is_byte);
    return has_effect(decoding, EFFECT_CONSTANT, dwarf(target), NO_REGISTER,
                      is_wide(decoding) ? value : (int64_t)(uint32_t)value);
}

static bool decode_load_constant(struct decoding *decoding, uint8_t opcode, bool is_byte)
{
    int64_t value;
    if (is_wide(decoding) && !is_byte) {
        memcpy(&value, decoding->at, sizeof value);
        decoding->at += sizeof value;
    } else {
        value = take_immediate(decoding, is_byte);
    }
    return moves_immediate(decoding, extended(decoding, opcode, REX_B), is_byte, value);
}

static bool decode_address(struct decoding *decoding)
{
    take_modrm(decoding);
    uint8_t target = dwarf(decoding->reg);
    if (decoding->rm != NO_REGISTER)
        return false;
    if (!is_wide(decoding))
        return writes(decoding, decoding->reg, false);
    if (decoding->has_index)
        return combines(decoding, target, decoding->base, NO_REGISTER, 1);
    return has_effect(decoding, EFFECT_ADD, target, plain_base(decoding), decoding->displacement);
}

static bool decode_group3(struct decoding *decoding, bool is_byte)
{
    enum { TEST = 0, NOT = 2, NEG = 3 }; /* the rest multiply and divide */
    take_modrm(decoding);
    unsigned operation = decoding->reg % HIGH_REGISTERS;
    if (operation == TEST)
        take_immediate(decoding, is_byte);
    else if (operation == NOT || operation == NEG)
        writes(decoding, decoding->rm, is_byte);
    else
        writes_all(decoding, BIT(X64_RAX) | (is_byte ? 0 : BIT(X64_RDX)));
    return operation != TEST + 1;
}

static uint8_t operand(struct decoding *decoding)
{
    if (decoding->rm != NO_REGISTER)
        return dwarf(decoding->rm);
    return instruction_fetch(decoding->instruction, plain_base(decoding), decoding->displacement);
}

static bool decode_group5(struct decoding *decoding, bool is_byte)
{
    enum { DEC = 1, PUSH = 6 };
    take_modrm(decoding);
    unsigned operation = decoding->reg % HIGH_REGISTERS;
    if (operation <= DEC || is_byte)
        return operation <= DEC && writes(decoding, decoding->rm, is_byte);
    if (operation == PUSH)
        return pushes(decoding, operand(decoding));
    if (operation == GROUP5_JMP && !decoding->is_short) {
        decoding->instruction->via = operand(decoding);
        return flows(decoding, decoding->has_index ? FLOW_SWITCH : FLOW_INDIRECT);
    }
    return operation == GROUP5_CALL && flows(decoding, FLOW_CALL_INDIRECT);
}

/* Decodes SSE and AVX instructions, which share the opcode map after 0F. Only a few of them write a
 * general register. */
static bool decode_vector(struct decoding *decoding, uint8_t opcode)
{
    take_modrm(decoding);
    switch (opcode) {
    case 0x70 ... 0x73: /* shuffles and shifts */
    case 0xc2:          /* cmpps */
    case 0xc4:          /* pinsrw */
    case 0xc6:          /* shufps */
        decoding->at++;
        return true;
    case 0x10 ... 0x17: /* moves, conversions, arithmetic and comparisons */
    case 0x28 ... 0x2b:
    case 0x2e ... 0x2f:
    case 0x51 ... 0x6f:
    case 0x74 ... 0x76:
    case 0x7f:
    case 0xd1 ... 0xd6:
    case 0xd8 ... 0xf6:
    case 0xf8 ... 0xfe:
        return true;
    case 0x2c ... 0x2d: /* conversions to an integer */
        return decoding->repeat && writes(decoding, decoding->reg, false);
    case 0x50: /* movmskps, pmovmskb */
    case 0xd7:
        return writes(decoding, decoding->reg, false);
    case 0x7e: /* movd and movq; with F3, between vector registers */
        return decoding->repeat || writes(decoding, decoding->rm, false);
    default:
        return false;
    }
}

static bool decode_vex(struct decoding *decoding, bool is_long)
{
    enum { MAP_0F = 1, MAP_MASK = 0x1f, VZEROUPPER = 0x77, IMPLIES_REPEAT = 2, INVERTED_SHIFT = 5 };
    uint8_t first = *decoding->at++;
    uint8_t last = is_long ? *decoding->at++ : first;
    uint8_t opcode = *decoding->at++;
    if (decoding->rex || decoding->repeat || decoding->is_short ||
        (is_long && (first & MAP_MASK) != MAP_0F))
        return false;
    decoding->rex = (uint8_t)~first >> INVERTED_SHIFT & (is_long ? REX_R | REX_X | REX_B : REX_R);
    decoding->repeat = last & IMPLIES_REPEAT;
    return opcode == VZEROUPPER || decode_vector(decoding, opcode);
}

static bool decode_two_bytes(struct decoding *decoding)
{
    uint8_t opcode = *decoding->at++;
    switch (opcode) {
    case 0x05: /* syscall */
        return flows(decoding, FLOW_SYSCALL) &&
               writes_all(decoding, BIT(X64_RAX) | BIT(X64_RCX) | BIT(X64_R11));
    case 0x0b: /* ud2 */
        return flows(decoding, FLOW_STOP);
    case 0x1e: /* endbr64 */
        return *decoding->at++ == 0xfa;
    case 0x18: /* prefetch, nop, bt */
    case 0x1f:
    case 0xa3:
        take_modrm(decoding);
        return true;
    case 0x40 ... 0x4f: /* cmov, imul, movzx, movsx, popcnt, bsf, bsr */
    case 0xaf:
    case 0xb6 ... 0xb8:
    case 0xbc ... 0xbf:
        take_modrm(decoding);
        return writes(decoding, decoding->reg, false);
    case 0x80 ... 0x8f:
        return jumps(decoding, FLOW_BRANCH, sizeof(int32_t));
    case 0x90 ... 0x9f: /* setcc */
        take_modrm(decoding);
        return writes(decoding, decoding->rm, true);
    case 0xb1: /* cmpxchg, xadd */
    case 0xc1:
        take_modrm(decoding);
        return writes(decoding, decoding->rm, false) &&
               writes(decoding, opcode == 0xb1 ? 0 : decoding->reg, false);
    case 0xc8 ... 0xcf: /* bswap */
        return writes(decoding, extended(decoding, opcode, REX_B), false);
    default:
        return decode_vector(decoding, opcode);
    }
}

/* Decodes the remaining opcodes that have a ModRM byte. In most pairs, the even one works on
 * bytes. */
static bool decode_with_operands(struct decoding *decoding, uint8_t opcode)
{
    bool is_byte = opcode % 2 == 0;
    take_modrm(decoding);
    unsigned operation = decoding->reg % HIGH_REGISTERS;
    switch (opcode) {
    case 0x69: /* imul */
    case 0x6b:
        take_immediate(decoding, opcode == 0x6b);
        return writes(decoding, decoding->reg, false);
    case 0x63: /* movsxd */
        return writes(decoding, decoding->reg, false);
    case 0x80:
    case OPCODE_ARITHMETIC_IMM32:
    case OPCODE_ARITHMETIC_IMM8:
        return computes_with_immediate(decoding, operation, decoding->rm, is_byte,
                                       take_immediate(decoding, opcode != OPCODE_ARITHMETIC_IMM32));
    case 0x84 ... 0x85: /* test */
        return true;
    case 0x86 ... 0x87: /* xchg */
        return writes(decoding, decoding->reg, is_byte) && writes(decoding, decoding->rm, is_byte);
    case 0xc0 ... 0xc1: /* shifts */
    case 0xd0 ... 0xd3:
        decoding->at += opcode <= 0xc1;
        return writes(decoding, decoding->rm, is_byte);
    case 0xc6 ... 0xc7:
        return operation == 0 &&
               moves_immediate(decoding, decoding->rm, is_byte, take_immediate(decoding, is_byte));
    default:
        return false;
    }
}

static bool decode_opcode(struct decoding *decoding)
{
    uint8_t opcode = *decoding->at++;
    switch (opcode) {
    case 0x00 ... 0x0e:
    case 0x10 ... 0x3f:
        return decode_arithmetic(decoding, opcode);
    case 0x0f:
        return decode_two_bytes(decoding);
    case OPCODE_PUSH ... OPCODE_POP - 1:
        return pushes(decoding, dwarf(extended(decoding, opcode, REX_B)));
    case OPCODE_POP ... OPCODE_POP + OPCODE_REGISTER_MASK:
        instruction_pop(decoding->instruction, dwarf(extended(decoding, opcode, REX_B)));
        return !decoding->is_short;
    case 0x68: /* push of an immediate */
    case 0x6a:
        take_immediate(decoding, opcode == 0x6a);
        return pushes(decoding, NO_REGISTER);
    case 0x70 ... 0x7f:
        return jumps(decoding, FLOW_BRANCH, sizeof(int8_t));
    case 0x88 ... 0x8b:
        return decode_move(decoding, opcode % 2 == 0, opcode >= 0x8a);
    case 0x8d:
        return decode_address(decoding);
    case OPCODE_NOP: /* with REX.B, it is an exchange */
        return !(decoding->rex & REX_B);
    case 0x98: /* cdqe and cqo, and their narrower forms */
    case 0x99:
        return writes_all(decoding, opcode == 0x98 ? BIT(X64_RAX) : BIT(X64_RDX));
    case 0xa8 ... 0xa9: /* test */
        take_immediate(decoding, opcode == 0xa8);
        return true;
    case 0xb0 ... 0xbf:
        return decode_load_constant(decoding, opcode, opcode < 0xb8);
    case OPCODE_RET:
        return flows(decoding, FLOW_RETURN) && !decoding->is_short;
    case 0xc4 ... 0xc5:
        return decode_vex(decoding, opcode == 0xc4);
    case 0xc9: /* leave */
        has_effect(decoding, EFFECT_ADD, X64_RSP, X64_RBP, 0);
        instruction_pop(decoding->instruction, X64_RBP);
        return !decoding->is_short;
    case OPCODE_INT3:
        return flows(decoding, FLOW_STOP);
    case OPCODE_CALL_REL32:
        decoding->instruction->displacement = take_signed(decoding, sizeof(int32_t));
        return flows(decoding, FLOW_CALL) && (!decoding->is_short || is_wide(decoding));
    case OPCODE_JMP_REL32:
    case OPCODE_JMP_REL8:
        return jumps(decoding, FLOW_JUMP, opcode == OPCODE_JMP_REL8 ? 1 : sizeof(int32_t));
    case 0xf6 ... 0xf7:
        return decode_group3(decoding, opcode == 0xf6);
    case 0xfe ... OPCODE_GROUP5:
        return decode_group5(decoding, opcode == 0xfe);
    default:
        return decode_with_operands(decoding, opcode);
    }
}

static bool take_prefix(struct decoding *decoding)
{
    uint8_t byte = *decoding->at;
    if (byte == PREFIX_SIZE)
        decoding->is_short = true;
    else if (byte == PREFIX_REPNE || byte == OPCODE_REP)
        decoding->repeat = byte;
    else if (byte == 0x2e || byte == 0x3e || byte == 0x64 || byte == 0x65) /* cs, ds, fs, gs */
        decoding->has_segment = true;
    else if (byte != 0xf0) /* lock */
        return false;
    decoding->at++;
    return true;
}

bool quick_decode_x64(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    struct decoding decoding = {.at = bytes, .instruction = instruction, .base = NO_REGISTER};
    /* Zero bytes decode as an addition, but are really unused memory. */
    if (bytes[0] == 0 && bytes[1] == 0) {
        instruction->length = 2;
        return flows(&decoding, FLOW_STOP) && size >= instruction->length;
    }
    for (int i = 0; i < MAX_PREFIXES && take_prefix(&decoding); i++)
        continue;
    if ((*decoding.at & REX_MASK) == OPCODE_REX)
        decoding.rex = *decoding.at++;
    if (!decode_opcode(&decoding))
        return false;
    instruction->length = (uint8_t)(decoding.at - bytes);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH ||
        instruction->flow == FLOW_CALL)
        instruction->displacement =
            (int32_t)((uint32_t)instruction->displacement + instruction->length);
    return instruction->length <= size && instruction->length <= LONGEST_INSTRUCTION;
}
