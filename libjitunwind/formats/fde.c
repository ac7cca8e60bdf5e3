/* From libunwind's row of an FDE to a rule. */
#include "formats/eh_frame.h"
#include "formats/rule.h"

#include <libunwind-cfi.h>
#include <string.h>

enum {
    /* The parser's state and six levels of DW_CFA_remember_state; compilers use one. */
    PARSER_STORAGE_WORDS = 1024,
    /* The parser reads a word for each byte. A hostile length can send it in circles. */
    MOST_READS = 1 << 18,
    DW_OP_DEREF = 0x06,
    DW_OP_MINUS = 0x1c,
    DW_OP_LIT0 = 0x30,
    DW_OP_LIT31 = 0x4f,
    DW_OP_BREG0 = 0x70,
    ARM64_D8_COLUMN = 72,
    LEB128_MORE = 0x80,
    LEB128_BITS = 7,
    LONGEST_LEB128 = 4,
    LONGEST_EXPRESSION = 1 + LONGEST_LEB128 + 1,
};

struct source {
    struct reader *info;
    uint64_t last_address;
    uint64_t last_word;
    bool has_word;
    int reads;
};

/* Information need not be aligned, so a word may stick out of it at either end. */
static int read_word(void *argument, uint64_t address, uint64_t *value)
{
    struct source *source = argument;
    if (++source->reads > MOST_READS)
        return -1;
    if (!source->has_word || address != source->last_address) {
        uint8_t bytes[WORD_SIZE] = {0};
        uint64_t gap = source->info->address - address;
        size_t skip = gap < WORD_SIZE ? gap : 0;
        if (reader_get_some(source->info, address + skip, bytes + skip, WORD_SIZE - skip) == 0)
            return -1;
        memcpy(&source->last_word, bytes, sizeof bytes);
        source->last_address = address;
        source->has_word = true;
    }
    *value = source->last_word;
    return 0;
}

struct expression {
    unsigned base;
    int32_t offset;
    bool dereferences;
};

/* Matches `DW_OP_breg offset [DW_OP_deref]`, which is all that frames with a realigned stack use.
 * Code with other expressions, such as a PLT, is left to analysis. */
static bool match_expression(struct reader *info, uint64_t block, struct expression *expression)
{
    uint8_t length;
    uint8_t bytes[LONGEST_EXPRESSION];
    if (!reader_get(info, block, &length, 1) || length < 2 || length > sizeof bytes ||
        !reader_get(info, block + 1, bytes, length))
        return false;
    expression->base = bytes[0] - (unsigned)DW_OP_BREG0;
    uint32_t bits = 0;
    unsigned count = 0;
    do {
        if (count == LONGEST_LEB128 || 1 + count == length)
            return false;
        bits |= (uint32_t)(bytes[1 + count] % LEB128_MORE) << (count * LEB128_BITS);
    } while (bytes[1 + count++] & LEB128_MORE);
    uint32_t sign = BIT(count * LEB128_BITS - 1);
    expression->offset = (int32_t)(bits ^ sign) - (int32_t)sign;
    expression->dereferences = length == count + 2 && bytes[count + 1] == DW_OP_DEREF;
    return expression->base < REGISTER_COUNT && (expression->dereferences || length == count + 1);
}

static bool convert_cfa(struct reader *info, const unw_cfi_row_t *row, struct jitunwind_rule *rule)
{
    if (row->cfa.how == UNW_CFI_IN_REGISTER) {
        rule->cfa_register = (uint32_t)row->cfa.value;
        rule->cfa_offset = (int32_t)row->cfa_offset;
        return row->cfa.value < REGISTER_COUNT && offset_is_sane((int64_t)row->cfa_offset);
    }
    struct expression expression;
    if (row->cfa.how != UNW_CFI_AT_EXPRESSION ||
        !match_expression(info, row->cfa.value, &expression))
        return false;
    rule->cfa_register = expression.base;
    rule->cfa_offset = expression.offset;
    if (expression.dereferences)
        rule->flags |= JITUNWIND_RULE_INDIRECT;
    return true;
}

/* Compilers often say nothing when a register is restored. Without a red zone, its slot is then
 * free for a signal to overwrite. */
static bool was_popped(const struct arch *arch, const struct jitunwind_rule *rule,
                       unw_cfi_column_t column)
{
    return !arch->red_zone && rule->cfa_register == arch->sp &&
           !(rule->flags & JITUNWIND_RULE_INDIRECT) && (int64_t)column.value < -rule->cfa_offset;
}

static bool convert_return(const struct arch *arch, const unw_cfi_row_t *row,
                           struct jitunwind_rule *rule)
{
    if (row->return_column >= REGISTER_COUNT)
        return false;
    unw_cfi_column_t column = row->column[row->return_column];
    rule->flags &= ~(uint32_t)JITUNWIND_RULE_RETURN_SAVED;
    rule->return_offset = 0;
    rule->return_register = (uint32_t)row->return_column;
    switch (column.how) {
    case UNW_CFI_AT_CFA:
        if (!was_popped(arch, rule, column))
            rule_save_return(rule, (int32_t)column.value);
        return offset_is_sane((int64_t)column.value);
    case UNW_CFI_IN_REGISTER:
        rule->return_register = (uint32_t)column.value;
        return column.value < REGISTER_COUNT;
    default:
        return column.how == UNW_CFI_SAME;
    }
}

/* An expression starts with the CFA on its stack, so `DW_OP_lit DW_OP_minus` is an offset. */
static unw_cfi_column_t simplified(struct reader *info, unw_cfi_column_t column)
{
    uint8_t block[3];
    if (column.how == UNW_CFI_AT_EXPRESSION &&
        reader_get(info, column.value, block, sizeof block) && block[0] == 2 &&
        block[1] >= DW_OP_LIT0 && block[1] <= DW_OP_LIT31 && block[2] == DW_OP_MINUS)
        return (unw_cfi_column_t){UNW_CFI_AT_CFA, (uint64_t)(DW_OP_LIT0 - block[1])};
    return column;
}

static void convert_vector(unw_cfi_column_t column, unsigned index, struct jitunwind_rule *rule)
{
    if (column.how == UNW_CFI_AT_CFA && offset_is_sane((int64_t)column.value)) {
        if (!was_popped(&arch_arm64, rule, column))
            rule_save_vector(rule, index, (int32_t)column.value);
    } else if (column.how != UNW_CFI_SAME) {
        rule->lost_vectors |= BIT(index);
    }
}

static void convert_register(const struct arch *arch, struct reader *info, unw_cfi_column_t column,
                             unsigned number, struct jitunwind_rule *rule)
{
    bool indirect = rule->flags & JITUNWIND_RULE_INDIRECT;
    struct expression expression;
    if (column.how == UNW_CFI_SAME)
        return;
    if (column.how == UNW_CFI_AT_CFA && !indirect && offset_is_sane((int64_t)column.value)) {
        if (!was_popped(arch, rule, column))
            rule_save(rule, number, (int32_t)column.value);
    } else if (column.how == UNW_CFI_AT_EXPRESSION && indirect &&
               match_expression(info, column.value, &expression) && !expression.dereferences &&
               expression.base == rule->cfa_register) {
        rule_save(rule, number, expression.offset);
    } else {
        rule->lost |= BIT(number);
    }
}

static bool convert(const struct arch *arch, struct reader *info, const unw_cfi_row_t *row,
                    struct jitunwind_rule *rule)
{
    rule_at_entry(arch, JITUNWIND_SOURCE_EH_FRAME, rule);
    if (row->return_column < UNW_CFI_COLUMNS &&
        row->column[row->return_column].how == UNW_CFI_UNDEFINED) {
        rule->flags |= JITUNWIND_RULE_OUTERMOST;
        return true;
    }
    /* Context switches, such as longjmp, say that SP is something other than the CFA. */
    int sp = row->column[arch->sp].how;
    if ((sp != UNW_CFI_IS_CFA && sp != UNW_CFI_SAME) || !convert_cfa(info, row, rule) ||
        !convert_return(arch, row, rule))
        return false;
    for (uint32_t rest = arch->callee_saved; rest; rest &= rest - 1)
        convert_register(arch, info, simplified(info, row->column[lowest_bit(rest)]),
                         lowest_bit(rest), rule);
    for (unsigned i = 0; arch->id == JITUNWIND_ARCH_ARM64 && i < JITUNWIND_VECTOR_COUNT; i++)
        convert_vector(row->column[ARM64_D8_COLUMN + i], i, rule);
    return true;
}

enum fde_result fde_rule(const struct arch *arch, struct reader *info, struct fde *fde,
                         uint64_t address, struct jitunwind_rule *rule)
{
    uint64_t storage[PARSER_STORAGE_WORDS];
    struct source source = {.info = info};
    const unw_cfi_source_t parser = {read_word, &source, storage, sizeof storage};
    unw_cfi_row_t row;
    if (unw_cfi_row(&parser, fde->address, address, &row) < 0 || row.end_ip < row.start_ip)
        return FDE_MALFORMED;
    fde->start = row.start_ip;
    fde->end = row.end_ip;
    fde->can_resume = row.column[0].how == UNW_CFI_AT_CFA && row.column[1].how == UNW_CFI_AT_CFA;
    return convert(arch, info, &row, rule) ? FDE_HAS_RULE : FDE_HAS_NO_RULE;
}
