/* The quick decoder for the common A64 instructions. It follows the encoding index of the Arm
 * Architecture Reference Manual. */
#include "analysis/instruction.h"

#include <string.h>

enum { INSTRUCTION_SIZE = 4, ZERO_OR_SP = 31, CONDITION_ALWAYS = 14, EXTEND_UXTX = 3 };

static uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & (BIT(width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

static bool is_wide(uint32_t word)
{
    return word >> 31;
}

/* Decodes a register field in which 31 means the zero register. */
static uint8_t general(uint32_t word, unsigned lowest)
{
    uint8_t number = (uint8_t)field(word, lowest, 5);
    return number == ZERO_OR_SP ? NO_REGISTER : number;
}

/* Decodes a register field in which 31 means SP. */
static uint8_t general_or_sp(uint32_t word, unsigned lowest)
{
    return (uint8_t)field(word, lowest, 5);
}

static bool writes(struct instruction *instruction, uint8_t target)
{
    instruction_clobber(instruction, target);
    return true;
}

static bool flows(struct instruction *instruction, enum flow flow, int32_t instructions)
{
    instruction->flow = (uint8_t)flow;
    instruction->displacement = instructions * INSTRUCTION_SIZE;
    return true;
}

static bool decode_branch(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0xfc000000, 0x14000000)) /* b */
        return flows(instruction, FLOW_JUMP, signed_field(word, 0, 26));
    if (matches(word, 0xfc000000, 0x94000000)) /* bl */
        return flows(instruction, FLOW_CALL, signed_field(word, 0, 26));
    if (matches(word, 0x7e000000, 0x34000000) || /* cbz, cbnz and b.cond */
        (matches(word, 0xff000010, 0x54000000) && field(word, 0, 4) < CONDITION_ALWAYS))
        return flows(instruction, FLOW_BRANCH, signed_field(word, 5, 19));
    if (matches(word, 0x7e000000, 0x36000000)) /* tbz, tbnz */
        return flows(instruction, FLOW_BRANCH, signed_field(word, 5, 14));
    if (matches(word, 0xff9ffc1f, 0xd61f0000) && field(word, 21, 2) != 3) { /* br, blr, ret */
        static const uint8_t kinds[] = {FLOW_INDIRECT, FLOW_CALL_INDIRECT, FLOW_RETURN};
        uint8_t flow = kinds[field(word, 21, 2)];
        instruction->via = general(word, 5);
        return flows(instruction,
                     flow == FLOW_INDIRECT && instruction->via == ARM64_LR ? FLOW_RETURN : flow, 0);
    }
    if (matches(word, 0xffe0001f, 0xd4200000)) /* brk */
        return flows(instruction, FLOW_STOP, 0);
    if (matches(word, 0xffe0001f, 0xd4000001)) /* svc */
        return flows(instruction, FLOW_SYSCALL, 0) && writes(instruction, 0);
    if (matches(word, 0xfff00000, 0xd5300000)) /* mrs */
        return writes(instruction, general(word, 0));
    /* What remains is hints and barriers. The hints paciasp and bti c start a function. */
    instruction->opens_function = word == 0xd503233f || word == 0xd503245f;
    return matches(word, 0xffffe01f, 0xd503201f);
}

static bool sets_constant(struct instruction *instruction, uint32_t word, uint8_t target,
                          uint64_t value)
{
    instruction_add(instruction, EFFECT_CONSTANT, target, NO_REGISTER,
                    is_wide(word) ? (int64_t)value : (int64_t)(uint32_t)value);
    return true;
}

static bool decode_move_wide(uint32_t word, struct instruction *instruction)
{
    enum { MOVN, UNALLOCATED, MOVZ, MOVK };
    uint8_t target = general(word, 0);
    uint8_t shift = (uint8_t)(field(word, 21, 2) * INSERTED_BITS);
    uint64_t value = (uint64_t)field(word, 5, INSERTED_BITS) << shift;
    unsigned operation = field(word, 29, 2);
    if (operation == MOVK)
        instruction_add_indexed(instruction, (struct effect){EFFECT_INSERT, target, target, shift,
                                                             (int32_t)(value >> shift)});
    else
        sets_constant(instruction, word, target, operation == MOVN ? ~value : value);
    return operation != UNALLOCATED;
}

/* Decodes a logical immediate, which is a run of ones, rotated within an element that repeats. */
static uint64_t bit_mask(uint32_t word)
{
    uint32_t ones = field(word, 10, 6);
    unsigned size = 1U << (31 - __builtin_clz(field(word, 22, 1) << 6 | (~ones & 0x3f) | 1));
    uint64_t value = (UINT64_C(2) << ones % size) - 1;
    for (; size < 64; size *= 2)
        value |= value << size;
    unsigned rotation = field(word, 16, 6);
    return value >> rotation | value << (-rotation % 64);
}

static bool scales(struct instruction *instruction, uint32_t word, uint8_t index, int32_t factor)
{
    instruction_add_indexed(instruction, (struct effect){EFFECT_SCALE, general(word, 0),
                                                         general(word, 5), index, factor});
    return true;
}

static bool decode_with_immediate(uint32_t word, struct instruction *instruction)
{
    bool sets_flags = field(word, 29, 1);
    if (matches(word, 0x1f800000, 0x11000000)) { /* add, sub */
        if (sets_flags)
            return writes(instruction, general(word, 0));
        if (!is_wide(word))
            return writes(instruction, general_or_sp(word, 0));
        int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
        instruction_add(instruction, EFFECT_ADD, general_or_sp(word, 0), general_or_sp(word, 5),
                        field(word, 30, 1) ? -amount : amount);
        return true;
    }
    if (matches(word, 0x1f800000, 0x12800000))
        return decode_move_wide(word, instruction);
    if (matches(word, 0x7f8003e0, 0x320003e0)) /* mov, as orr with the zero register */
        return sets_constant(instruction, word, general_or_sp(word, 0), bit_mask(word));
    if (matches(word, 0x1f800000, 0x12000000)) /* and, orr, eor; and ands, which cannot set SP */
        return writes(instruction,
                      field(word, 29, 2) == 3 ? general(word, 0) : general_or_sp(word, 0));
    unsigned shift = 63 - field(word, 10, 6);
    if (matches(word, 0xffc00000, 0xd3400000) && field(word, 16, 6) == 64 - shift &&
        shift < INSERTED_BITS) /* lsl */
        return scales(instruction, word, NO_REGISTER, 1 << shift);
    /* This covers adr, adrp, bit fields and extr. The excluded encodings are for memory tags. */
    return !matches(word, 0x1f800000, 0x11800000) && writes(instruction, general(word, 0));
}

static bool decode_sum(uint32_t word, struct instruction *instruction)
{
    bool is_extended = field(word, 21, 1);
    uint8_t target = is_extended ? general_or_sp(word, 0) : general(word, 0);
    uint8_t source = is_extended ? general_or_sp(word, 5) : general(word, 5);
    int sign = field(word, 30, 1) ? -1 : 1;
    unsigned shift = field(word, 10, is_extended ? 3 : 6);
    bool is_scaled = is_extended ? field(word, 13, 2) == EXTEND_UXTX
                                 : field(word, 22, 2) == 0 && shift < INSERTED_BITS;
    if (!is_wide(word) || (source == NO_REGISTER && sign < 0)) /* the second case is neg */
        return writes(instruction, target);
    instruction_add_indexed(instruction,
                            (struct effect){EFFECT_COMBINE, target, source,
                                            is_scaled ? general(word, 16) : NO_REGISTER,
                                            is_scaled ? sign * (1 << shift) : sign});
    return true;
}

static bool decode_with_registers(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0xffe0ffe0, 0xaa0003e0)) { /* mov */
        instruction_add(instruction, EFFECT_ADD, general(word, 0), general(word, 16), 0);
        return true;
    }
    if (matches(word, 0x3f000000, 0x0b000000)) /* add and sub that set no flags */
        return decode_sum(word, instruction);
    if (matches(word, 0xffe0fc00, 0x9b007c00)) /* mul */
        return scales(instruction, word, general(word, 16), 0);
    if (matches(word, 0x1fe00000, 0x1a400000)) /* ccmp, ccmn */
        return true;
    bool is_rare = matches(word, 0x5fff0000, 0x5ac10000) || /* pointer authentication */
                   matches(word, 0x5fe0e000, 0x1ac00000) || /* memory tags, and division */
                   /* Flag manipulation. */
                   (matches(word, 0x1fe00000, 0x1a000000) && field(word, 10, 6) != 0);
    bool divides = matches(word, 0x7fe0f800, 0x1ac00800);
    return (!is_rare || divides) && writes(instruction, general(word, 0));
}

/* Numbered as ldp and stp encode it. */
enum indexing { INDEX_NONE, INDEX_AFTER, INDEX_OFFSET, INDEX_BEFORE };

struct access {
    bool loads;
    bool is_tracked; /* it moves whole general registers, at a fixed offset */
    enum indexing indexing;
    int32_t offset;
};

static void transfer(struct instruction *instruction, uint32_t word, struct access access,
                     unsigned register_field, int32_t distance)
{
    uint8_t target = field(word, 26, 1) ? NO_REGISTER : general(word, register_field);
    if (access.is_tracked && target != NO_REGISTER)
        instruction_add(instruction, access.loads ? EFFECT_LOAD : EFFECT_STORE, target,
                        general_or_sp(word, 5),
                        (access.indexing == INDEX_AFTER ? 0 : access.offset) + distance);
    else if (access.loads)
        instruction_clobber(instruction, target);
}

static bool write_back(struct instruction *instruction, uint32_t word, struct access access)
{
    if (access.indexing == INDEX_AFTER || access.indexing == INDEX_BEFORE)
        instruction_add(instruction, EFFECT_ADD, general_or_sp(word, 5), general_or_sp(word, 5),
                        access.offset);
    return true;
}

static bool decode_pair(uint32_t word, struct instruction *instruction)
{
    enum { FIRST = 0, SECOND = 10 };
    unsigned size = field(word, 30, 2);
    bool is_vector = field(word, 26, 1);
    const struct access access = {field(word, 22, 1), size == 2, (enum indexing)field(word, 23, 2),
                                  signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2))};
    if (access.indexing == INDEX_NONE || size == 3 || (size == 1 && !is_vector && !access.loads))
        return false;
    /* The first load of a pair must not overwrite the base register of the second. */
    bool is_reversed = access.loads && field(word, FIRST, 5) == field(word, 5, 5);
    transfer(instruction, word, access, is_reversed ? SECOND : FIRST, is_reversed ? WORD_SIZE : 0);
    transfer(instruction, word, access, is_reversed ? FIRST : SECOND, is_reversed ? 0 : WORD_SIZE);
    return write_back(instruction, word, access);
}

static bool decode_single(uint32_t word, struct instruction *instruction)
{
    enum { UNSCALED, POST_INDEXED, OTHER, PRE_INDEXED };
    unsigned form = field(word, 10, 2);
    bool is_whole = field(word, 30, 2) == 3;
    struct access access = {field(word, 22, 2) != 0, is_whole, INDEX_OFFSET, 0};
    if (field(word, 24, 1)) {
        access.offset = (int32_t)field(word, 10, 12) * WORD_SIZE;
    } else if (field(word, 21, 1)) { /* an offset in a register, or else an atomic operation */
        access.is_tracked = false;
        if (form != OTHER)
            return false;
    } else if (form == OTHER) {
        return false;
    } else {
        access.offset = signed_field(word, 12, 9);
        access.indexing = form == UNSCALED ? INDEX_OFFSET : (enum indexing)form;
    }
    if (!is_whole || !field(word, 23, 1)) /* otherwise it is a prefetch */
        transfer(instruction, word, access, 0, 0);
    return write_back(instruction, word, access);
}

static bool decode_access(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0x3a000000, 0x28000000))
        return decode_pair(word, instruction);
    if (matches(word, 0x3a000000, 0x38000000)) {
        instruction->read = BIT(general_or_sp(word, 5));
        return decode_single(word, instruction);
    }
    if (matches(word, 0x3b000000, 0x18000000)) /* a load or prefetch of a literal */
        return field(word, 26, 1) || field(word, 30, 2) == 3 ||
               writes(instruction, general(word, 0));
    if (matches(word, 0x3f7f7c00, 0x085f7c00)) /* ldar, ldxr, ldaxr */
        return writes(instruction, general(word, 0));
    if (matches(word, 0x3fe07c00, 0x08007c00)) /* stxr and stlxr, which write a status */
        return writes(instruction, general(word, 16));
    return matches(word, 0x3ffffc00, 0x089ffc00); /* stlr */
}

/* Among vector instructions, only conversions, fmov, smov and umov write a general register. */
static bool decode_vector(uint32_t word, struct instruction *instruction)
{
    enum { TO_VECTOR = 1 << 2 | 1 << 3 | 1 << 7 }; /* the opcodes of scvtf, ucvtf and fmov */
    bool converts = matches(word, 0x5f20fc00, 0x1e200000) || matches(word, 0x5f200000, 0x1e000000);
    if ((converts && !(TO_VECTOR >> field(word, 16, 3) & 1)) ||
        matches(word, 0xbfe0ec00, 0x0e002c00))
        instruction_clobber(instruction, general(word, 0));
    return true;
}

bool quick_decode_arm64(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    uint32_t word;
    if (size < sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    instruction->length = sizeof word;
    switch (field(word, 25, 4)) {
    case 0x8:
    case 0x9:
        return decode_with_immediate(word, instruction);
    case 0xa:
    case 0xb:
        return decode_branch(word, instruction);
    case 0x4:
    case 0x6:
    case 0xc:
    case 0xe:
        return decode_access(word, instruction);
    case 0x5:
    case 0xd:
        return decode_with_registers(word, instruction);
    case 0x7:
    case 0xf:
        return decode_vector(word, instruction);
    default:
        return word >> 16 == 0 && flows(instruction, FLOW_STOP, 0); /* udf */
    }
}
