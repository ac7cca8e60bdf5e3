/* Runs the call frame instructions of a CIE and an FDE. See section 6.4.2 of DWARF 5. */
#include "formats/cfi.h"

enum opcode {
    DW_CFA_NOP = 0x00,
    DW_CFA_SET_LOC = 0x01,
    DW_CFA_ADVANCE_LOC1 = 0x02,
    DW_CFA_ADVANCE_LOC2 = 0x03,
    DW_CFA_ADVANCE_LOC4 = 0x04,
    DW_CFA_OFFSET_EXTENDED = 0x05,
    DW_CFA_RESTORE_EXTENDED = 0x06,
    DW_CFA_UNDEFINED = 0x07,
    DW_CFA_SAME_VALUE = 0x08,
    DW_CFA_REGISTER = 0x09,
    DW_CFA_REMEMBER_STATE = 0x0a,
    DW_CFA_RESTORE_STATE = 0x0b,
    DW_CFA_DEF_CFA = 0x0c,
    DW_CFA_DEF_CFA_REGISTER = 0x0d,
    DW_CFA_DEF_CFA_OFFSET = 0x0e,
    DW_CFA_DEF_CFA_EXPRESSION = 0x0f,
    DW_CFA_EXPRESSION = 0x10,
    DW_CFA_OFFSET_EXTENDED_SF = 0x11,
    DW_CFA_DEF_CFA_SF = 0x12,
    DW_CFA_DEF_CFA_OFFSET_SF = 0x13,
    DW_CFA_VAL_OFFSET = 0x14,
    DW_CFA_VAL_OFFSET_SF = 0x15,
    DW_CFA_VAL_EXPRESSION = 0x16,
    DW_CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
    DW_CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    DW_CFA_GNU_ARGS_SIZE = 0x2e,
    DW_CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These three have their first operand in the low bits. */
    DW_CFA_ADVANCE_LOC = 0x40,
    DW_CFA_OFFSET = 0x80,
    DW_CFA_RESTORE = 0xc0,
    OPERAND_MASK = 0x3f,
};

enum { ARM64_D8_COLUMN = 72 };

struct run {
    const struct fde *fde;
    struct cfi_machine *machine;
    struct stream stream;
    uint64_t location;
    unsigned remembered;
};

static int32_t narrow(uint64_t value)
{
    return (int64_t)value == (int32_t)value ? (int32_t)value : INT32_MIN;
}

/* Returns a register's column, or CFI_COLUMNS for a register that no rule can describe. */
static unsigned column_of(uint64_t number)
{
    if (number < REGISTER_COUNT)
        return (unsigned)number;
    number -= ARM64_D8_COLUMN;
    return number < JITUNWIND_VECTOR_COUNT ? CFI_FIRST_VECTOR + (unsigned)number : CFI_COLUMNS;
}

static inline void set(struct run *run, uint64_t number, enum cfi_place place, uint64_t value)
{
    unsigned column = column_of(number);
    if (column < CFI_COLUMNS) {
        run->machine->row.cells[column] = (struct cfi_cell){(uint8_t)place, narrow(value)};
        run->machine->row.described |= UINT64_C(1) << column;
    }
}

static void restore(struct run *run, uint64_t number)
{
    struct cfi_cell cell = cfi_cell(&run->machine->initial, column_of(number));
    set(run, number, cell.place, (uint64_t)cell.value);
}

static void copy_row(struct cfi_row *to, const struct cfi_row *from)
{
    memcpy(to, from, offsetof(struct cfi_row, cells));
    for (uint64_t rest = from->described; rest; rest &= rest - 1)
        to->cells[__builtin_ctzll(rest)] = from->cells[__builtin_ctzll(rest)];
}

/* Skips an expression, and returns its distance from the FDE. */
static uint64_t skip_block(struct run *run)
{
    uint64_t block = stream_address(&run->stream);
    stream_skip(&run->stream, stream_unsigned(&run->stream));
    return block - run->fde->address;
}

static void define_register(struct run *run, uint8_t opcode)
{
    struct stream *stream = &run->stream;
    uint64_t factor = run->fde->data_factor;
    uint64_t number = stream_unsigned(stream);
    switch (opcode) {
    case DW_CFA_OFFSET_EXTENDED:
    case DW_CFA_OFFSET_EXTENDED_SF:
        return set(run, number, CFI_AT_OFFSET,
                   stream_leb128(stream, opcode == DW_CFA_OFFSET_EXTENDED_SF) * factor);
    case DW_CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        return set(run, number, CFI_AT_OFFSET, -stream_unsigned(stream) * factor);
    case DW_CFA_VAL_OFFSET:
    case DW_CFA_VAL_OFFSET_SF:
        return set(run, number, CFI_IS_OFFSET,
                   stream_leb128(stream, opcode == DW_CFA_VAL_OFFSET_SF) * factor);
    case DW_CFA_RESTORE_EXTENDED:
        return restore(run, number);
    case DW_CFA_UNDEFINED:
        return set(run, number, CFI_UNDEFINED, 0);
    case DW_CFA_SAME_VALUE:
        return set(run, number, CFI_SAME, 0);
    case DW_CFA_REGISTER:
        return set(run, number, CFI_IN_REGISTER, stream_unsigned(stream));
    case DW_CFA_EXPRESSION:
        return set(run, number, CFI_AT_EXPRESSION, skip_block(run));
    case DW_CFA_VAL_EXPRESSION:
        return set(run, number, CFI_IS_EXPRESSION, skip_block(run));
    default:
        stream_fail(stream);
    }
}

static void define_cfa(struct run *run, uint8_t opcode)
{
    struct cfi_row *row = &run->machine->row;
    if (opcode == DW_CFA_DEF_CFA || opcode == DW_CFA_DEF_CFA_SF ||
        opcode == DW_CFA_DEF_CFA_REGISTER)
        row->cfa = (struct cfi_cell){CFI_IN_REGISTER, narrow(stream_unsigned(&run->stream))};
    if (opcode == DW_CFA_DEF_CFA)
        row->cfa_offset = narrow(stream_unsigned(&run->stream));
    else if (opcode == DW_CFA_DEF_CFA_SF || opcode == DW_CFA_DEF_CFA_OFFSET_SF)
        row->cfa_offset = narrow(stream_signed(&run->stream) * run->fde->data_factor);
    else if (opcode == DW_CFA_DEF_CFA_EXPRESSION)
        row->cfa = (struct cfi_cell){CFI_IS_EXPRESSION, narrow(skip_block(run))};
    if (row->cfa.place == CFI_IN_REGISTER)
        row->last_cfa_register = row->cfa.value;
}

/* After an SVE frame's CFA expression, GCC emits only a new offset. It means that offset to apply
 * to the register that was in use before the expression. */
static inline void define_cfa_offset(struct cfi_row *row, int32_t offset)
{
    row->cfa_offset = offset;
    if (row->cfa.place == CFI_IS_EXPRESSION)
        row->cfa = (struct cfi_cell){CFI_IN_REGISTER, row->last_cfa_register};
}

static NOINLINE void run_extended(struct run *run, uint8_t opcode)
{
    struct stream *stream = &run->stream;
    struct cfi_machine *machine = run->machine;
    switch (opcode) {
    /* These can be ignored, since the walk strips the signature from every return address. */
    case DW_CFA_AARCH64_NEGATE_RA_STATE:
    case DW_CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        break;
    case DW_CFA_SET_LOC:
        run->location = cfi_pointer(stream, run->fde->encoding);
        break;
    case DW_CFA_ADVANCE_LOC1:
        run->location += stream_byte(stream) * run->fde->code_factor;
        break;
    case DW_CFA_ADVANCE_LOC2:
        run->location += stream_fixed(stream, sizeof(uint16_t)) * run->fde->code_factor;
        break;
    case DW_CFA_ADVANCE_LOC4:
        run->location += stream_fixed(stream, sizeof(uint32_t)) * run->fde->code_factor;
        break;
    case DW_CFA_REMEMBER_STATE:
        if (run->remembered == CFI_MAX_REMEMBERED)
            stream_fail(stream);
        else
            copy_row(&machine->remembered[run->remembered++], &machine->row);
        break;
    case DW_CFA_RESTORE_STATE:
        if (run->remembered == 0)
            stream_fail(stream);
        else
            copy_row(&machine->row, &machine->remembered[--run->remembered]);
        break;
    case DW_CFA_DEF_CFA:
    case DW_CFA_DEF_CFA_SF:
    case DW_CFA_DEF_CFA_REGISTER:
    case DW_CFA_DEF_CFA_OFFSET_SF:
    case DW_CFA_DEF_CFA_EXPRESSION:
        define_cfa(run, opcode);
        break;
    case DW_CFA_GNU_ARGS_SIZE:
        stream_unsigned(stream);
        break;
    default:
        define_register(run, opcode);
    }
}

/* Runs instructions until the row is the one for an address. The commonest ones are decoded here,
 * and the rest in run_extended. */
static ALWAYS_INLINE void run_to(struct run *run, uint64_t address)
{
    while (run->location <= address && stream_has_more(&run->stream)) {
        uint8_t opcode = stream_byte(&run->stream);
        unsigned operand = opcode & OPERAND_MASK;
        if (opcode == DW_CFA_DEF_CFA_OFFSET)
            define_cfa_offset(&run->machine->row, narrow(stream_unsigned(&run->stream)));
        else if (opcode == DW_CFA_NOP)
            continue;
        else if (opcode < DW_CFA_ADVANCE_LOC)
            run_extended(run, opcode);
        else if (opcode < DW_CFA_OFFSET)
            run->location += operand * run->fde->code_factor;
        else if (opcode < DW_CFA_RESTORE)
            set(run, operand, CFI_AT_OFFSET, stream_unsigned(&run->stream) * run->fde->data_factor);
        else
            restore(run, operand);
    }
}

bool cfi_run(struct reader *info, const struct fde *fde, uint64_t address,
             struct cfi_machine *machine)
{
    uint64_t size = fde->initial_end - fde->initial + fde->program_end - fde->program;
    if (!budget_spend(info->budget, (uint32_t)(size / BYTES_PER_UNIT)))
        return false;
    struct run run = {.fde = fde, .machine = machine, .location = fde->start};
    machine->row.described = machine->initial.described = 0;
    machine->row.cfa = (struct cfi_cell){CFI_UNDEFINED, 0};
    machine->row.cfa_offset = 0;
    stream_start(&run.stream, info, fde->initial, fde->initial_end);
    run_to(&run, UINT64_MAX);
    if (run.stream.has_failed)
        return false;
    copy_row(&machine->initial, &machine->row);

    stream_start(&run.stream, info, fde->program, fde->program_end);
    run.location = fde->start;
    run_to(&run, fde->start);
    machine->first_cfa = machine->row.cfa;
    machine->first_cfa_offset = machine->row.cfa_offset;
    machine->first_described = machine->row.described;
    run_to(&run, address);
    return !run.stream.has_failed;
}
