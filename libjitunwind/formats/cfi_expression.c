/* Evaluates DWARF expressions (section 2.5 of DWARF 5), with the registers left as symbols. The PC
 * and the SVE vector length are known, so the expressions for a PLT and for an SVE frame both
 * reduce to a register and an offset. */
#include "formats/cfi.h"
#include "os/process.h"

enum operation {
    DW_OP_DEREF = 0x06,
    DW_OP_CONST1U = 0x08, /* then 1s, 2u, 2s, 4u, 4s and 8u */
    DW_OP_CONST8S = 0x0f,
    DW_OP_CONSTU = 0x10,
    DW_OP_CONSTS = 0x11,
    DW_OP_AND = 0x1a,
    DW_OP_MINUS = 0x1c,
    DW_OP_MUL = 0x1e,
    DW_OP_PLUS = 0x22,
    DW_OP_PLUS_UCONST = 0x23,
    DW_OP_SHL = 0x24,
    DW_OP_GE = 0x2a,
    DW_OP_LIT0 = 0x30,
    DW_OP_LIT31 = 0x4f,
    DW_OP_BREG0 = 0x70,
    DW_OP_BREG31 = 0x8f,
    DW_OP_BREGX = 0x92,
};

enum { DEEPEST_STACK = 6, LONGEST_EXPRESSION = 64, ARM64_VG_COLUMN = 46 };

struct evaluation {
    const struct arch *arch;
    uint64_t pc;
    struct stream stream;
    unsigned depth;
    struct cfi_value stack[DEEPEST_STACK];
};

static bool push(struct evaluation *evaluation, uint8_t base, uint64_t offset)
{
    if (evaluation->depth == DEEPEST_STACK)
        return false;
    evaluation->stack[evaluation->depth++] =
        (struct cfi_value){base, NO_REGISTER, false, offset, 0};
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number)
{
    uint64_t offset = stream_signed(&evaluation->stream);
    bool is_arm64 = evaluation->arch->id == JITUNWIND_ARCH_ARM64;
    if (!is_arm64 && number == X64_RETURN_COLUMN)
        return push(evaluation, NO_REGISTER, evaluation->pc + offset);
    /* VG is the vector length in 64-bit words. */
    if (is_arm64 && number == ARM64_VG_COLUMN && process.vector_length)
        return push(evaluation, NO_REGISTER, process.vector_length / WORD_SIZE + offset);
    return number < REGISTER_COUNT && push(evaluation, (uint8_t)number, offset);
}

static bool push_fixed(struct evaluation *evaluation, unsigned form)
{
    unsigned size = 1U << form / 2;
    uint64_t value = stream_fixed(&evaluation->stream, size);
    return push(evaluation, NO_REGISTER, form % 2 ? sign_extend(value, 8 * size) : value);
}

static bool is_constant(const struct cfi_value *value)
{
    return value->base == NO_REGISTER && value->index == NO_REGISTER && !value->is_loaded;
}

static bool add(struct cfi_value *left, const struct cfi_value *right)
{
    if (left->is_loaded) {
        left->addend += right->offset;
        return is_constant(right);
    }
    if (right->is_loaded || (left->base != NO_REGISTER && right->base != NO_REGISTER) ||
        (left->index != NO_REGISTER && right->index != NO_REGISTER))
        return false;
    left->base = left->base == NO_REGISTER ? right->base : left->base;
    left->index = left->index == NO_REGISTER ? right->index : left->index;
    left->offset += right->offset;
    return true;
}

/* Replaces the top two values with the result of a binary operation. A register may only be part of
 * a sum, or be multiplied by eight to become an index. */
static bool combine(struct evaluation *evaluation, uint8_t operation)
{
    if (evaluation->depth < 2)
        return false;
    struct cfi_value right = evaluation->stack[--evaluation->depth];
    struct cfi_value *left = &evaluation->stack[evaluation->depth - 1];
    if (operation == DW_OP_MINUS && is_constant(&right)) {
        right.offset = -right.offset;
        operation = DW_OP_PLUS;
    }
    if (operation == DW_OP_PLUS)
        return add(left, &right);
    if (!is_constant(&right) || left->is_loaded || left->index != NO_REGISTER)
        return false;
    if (operation == DW_OP_MUL && right.offset == WORD_SIZE && left->base < REGISTER_COUNT) {
        left->index = left->base;
        left->base = NO_REGISTER;
    }
    switch (operation) {
    case DW_OP_AND:
        left->offset &= right.offset;
        break;
    case DW_OP_MUL:
        left->offset *= right.offset;
        break;
    case DW_OP_SHL:
        left->offset = right.offset < 64 ? left->offset << right.offset : 0;
        break;
    case DW_OP_GE:
        left->offset = (int64_t)left->offset >= (int64_t)right.offset;
        break;
    default:
        return false;
    }
    return left->base == NO_REGISTER;
}

static bool run_operation(struct evaluation *evaluation)
{
    struct stream *stream = &evaluation->stream;
    uint8_t operation = stream_byte(stream);
    switch (operation) {
    case DW_OP_LIT0 ... DW_OP_LIT31:
        return push(evaluation, NO_REGISTER, operation - (unsigned)DW_OP_LIT0);
    case DW_OP_CONST1U ... DW_OP_CONST8S:
        return push_fixed(evaluation, operation - (unsigned)DW_OP_CONST1U);
    case DW_OP_CONSTU:
    case DW_OP_CONSTS:
        return push(evaluation, NO_REGISTER, stream_leb128(stream, operation == DW_OP_CONSTS));
    case DW_OP_BREG0 ... DW_OP_BREG31:
        return push_register(evaluation, operation - (unsigned)DW_OP_BREG0);
    case DW_OP_BREGX:
        return push_register(evaluation, stream_unsigned(stream));
    case DW_OP_PLUS_UCONST:
        return push(evaluation, NO_REGISTER, stream_unsigned(stream)) &&
               combine(evaluation, DW_OP_PLUS);
    case DW_OP_DEREF:
        if (evaluation->depth == 0 || evaluation->stack[evaluation->depth - 1].is_loaded)
            return false;
        evaluation->stack[evaluation->depth - 1].is_loaded = true;
        return true;
    default:
        return combine(evaluation, operation);
    }
}

bool cfi_evaluate(const struct arch *arch, struct reader *info, uint64_t block, uint64_t pc,
                  bool starts_with_cfa, struct cfi_value *result)
{
    struct evaluation evaluation = {.arch = arch, .pc = pc};
    stream_start(&evaluation.stream, info, block, block + LONGEST_LEB128);
    uint64_t size = stream_unsigned(&evaluation.stream);
    uint64_t start = stream_address(&evaluation.stream);
    if (size > LONGEST_EXPRESSION)
        return false;
    stream_start(&evaluation.stream, info, start, start + size);
    if (starts_with_cfa)
        push(&evaluation, CFI_BASE_CFA, 0);
    while (stream_has_more(&evaluation.stream)) {
        if (!run_operation(&evaluation))
            return false;
    }
    if (evaluation.stream.has_failed || evaluation.depth == 0)
        return false;
    *result = evaluation.stack[evaluation.depth - 1];
    return result->base != NO_REGISTER;
}
