/* Converts a row of an FDE's table to a struct jitunwind_rule. */
#include "formats/eh_frame.h"
#include "formats/rule.h"

struct conversion {
    const struct arch *arch;
    struct reader *info;
    const struct fde *fde;
    uint64_t address;
    const struct cfi_row *row;
    struct jitunwind_rule *rule;
    struct slot cfa; /* what the row's offsets count from */
};

static NOINLINE bool evaluate(const struct conversion *conversion, struct cfi_cell cell,
                              bool starts_with_cfa, struct cfi_value *value)
{
    return cfi_evaluate(conversion->arch, conversion->info,
                        conversion->fde->address + (uint64_t)cell.value, conversion->address,
                        starts_with_cfa, value) &&
           offset_is_sane((int64_t)value->offset) && offset_is_sane((int64_t)value->addend);
}

static bool convert_cfa(const struct conversion *conversion)
{
    const struct cfi_row *row = conversion->row;
    struct jitunwind_rule *rule = conversion->rule;
    struct cfi_value value;
    if (row->cfa.place == CFI_IN_REGISTER) {
        rule->cfa_register = (uint32_t)row->cfa.value;
        rule->cfa_offset = row->cfa_offset;
        return rule->cfa_register < REGISTER_COUNT && offset_is_sane(rule->cfa_offset);
    }
    if (row->cfa.place != CFI_IS_EXPRESSION || !evaluate(conversion, row->cfa, false, &value))
        return false;
    rule->cfa_register = value.base;
    rule->cfa_offset = (int32_t)value.offset;
    if (value.is_loaded)
        rule->flags |= JITUNWIND_RULE_INDIRECT;
    if (value.addend || value.index != NO_REGISTER) {
        rule_extend(rule);
        rule->cfa_addend = (int32_t)value.addend;
        rule->index_register = value.index;
    }
    return value.is_loaded || value.index == NO_REGISTER;
}

/* The CFI of a context switch, such as longjmp, says that SP is something other than the CFA. Its
 * "CFA" then points to the saved context, and its "caller" is the code that will be resumed. */
static bool convert_switch(struct conversion *conversion, struct cfi_cell sp)
{
    struct jitunwind_rule *rule = conversion->rule;
    if (rule->flags & JITUNWIND_RULE_INDIRECT || !offset_is_sane(sp.value))
        return false;
    conversion->cfa = (struct slot){(uint8_t)rule->cfa_register, rule->cfa_offset};
    if (sp.place == CFI_AT_OFFSET) {
        rule->flags |= JITUNWIND_RULE_INDIRECT;
        rule->cfa_offset += sp.value;
    } else {
        rule->cfa_register = (uint32_t)sp.value;
        rule->cfa_offset = 0;
    }
    rule_extend(rule);
    return sp.place == CFI_AT_OFFSET ||
           (sp.place == CFI_IN_REGISTER && rule->cfa_register < REGISTER_COUNT);
}

/* Finds the slot that a cell names. Returns false if the cell is not in memory, or no rule can
 * express its address. */
static inline bool find_slot(const struct conversion *conversion, struct cfi_cell cell,
                             struct slot *slot)
{
    struct cfi_value value;
    *slot = conversion->cfa;
    if (cell.place == CFI_AT_OFFSET && offset_is_sane(cell.value)) {
        slot->offset += cell.value;
        return true;
    }
    if (cell.place != CFI_AT_EXPRESSION || !evaluate(conversion, cell, true, &value))
        return false;
    if (value.base == CFI_BASE_CFA)
        slot->offset += (int32_t)value.offset;
    else
        *slot = rule_normalise(conversion->rule, (struct slot){value.base, (int32_t)value.offset});
    return !value.is_loaded && value.index == NO_REGISTER;
}

/* Compilers often emit no CFI when an epilogue restores a register. Without a red zone, a signal
 * handler may overwrite the slot once it is below SP, so the register itself must be used. */
static bool was_popped(const struct conversion *conversion, struct slot slot)
{
    const struct jitunwind_rule *rule = conversion->rule;
    return !conversion->arch->red_zone && rule->cfa_register == conversion->arch->sp &&
           !(rule->flags & JITUNWIND_RULE_INDIRECT) && slot.base == NO_REGISTER &&
           slot.offset < -rule->cfa_offset;
}

static bool convert_return(const struct conversion *conversion)
{
    struct jitunwind_rule *rule = conversion->rule;
    uint64_t column = conversion->fde->return_column;
    struct cfi_cell cell = cfi_cell(conversion->row, column);
    struct slot slot;
    rule->flags &= ~(uint32_t)JITUNWIND_RULE_RETURN_SAVED;
    rule->return_offset = 0;
    rule->return_register =
        (uint32_t)(cell.place == CFI_IN_REGISTER ? (uint64_t)cell.value : column);
    if (cell.place == CFI_SAME || cell.place == CFI_IN_REGISTER)
        return rule->return_register < REGISTER_COUNT;
    if (!find_slot(conversion, cell, &slot))
        return false;
    if (!was_popped(conversion, slot))
        rule_save_return_in(rule, slot);
    return true;
}

static void convert_register(const struct conversion *conversion, unsigned column)
{
    struct jitunwind_rule *rule = conversion->rule;
    struct cfi_cell cell = conversion->row->cells[column];
    bool is_vector = column >= CFI_FIRST_VECTOR;
    struct slot slot;
    if (cell.place == CFI_SAME)
        return;
    if (!find_slot(conversion, cell, &slot) || (is_vector && slot.base != NO_REGISTER))
        *(is_vector ? &rule->lost_vectors : &rule->lost) |= BIT(column % CFI_FIRST_VECTOR);
    else if (was_popped(conversion, slot))
        return;
    else if (is_vector)
        rule_save_vector(rule, column - CFI_FIRST_VECTOR, slot.offset);
    else
        rule_save_in(rule, column, slot);
}

static bool convert(struct conversion *conversion)
{
    const struct arch *arch = conversion->arch;
    const struct cfi_row *row = conversion->row;
    rule_at_entry(arch, JITUNWIND_SOURCE_EH_FRAME, conversion->rule);
    if (conversion->fde->return_column >= REGISTER_COUNT)
        return false;
    if (cfi_cell(row, conversion->fde->return_column).place == CFI_UNDEFINED) {
        conversion->rule->flags |= JITUNWIND_RULE_OUTERMOST;
        return true;
    }
    struct cfi_cell sp = cfi_cell(row, arch->sp);
    bool is_switch = (sp.place != CFI_SAME && sp.place != CFI_IS_OFFSET) || sp.value != 0;
    if (!convert_cfa(conversion) || (is_switch && !convert_switch(conversion, sp)) ||
        !convert_return(conversion))
        return false;
    uint64_t vectors = arch->id == JITUNWIND_ARCH_ARM64 ? ~UINT64_C(0) << CFI_FIRST_VECTOR : 0;
    for (uint64_t rest = row->described & (arch->callee_saved | vectors); rest; rest &= rest - 1)
        convert_register(conversion, (unsigned)__builtin_ctzll(rest));
    return true;
}

enum fde_result fde_rule(const struct arch *arch, struct reader *info, const struct fde *fde,
                         uint64_t address, struct cfi_machine *machine, struct jitunwind_rule *rule)
{
    if (!cfi_run(info, fde, address, machine))
        return FDE_MALFORMED;
    struct conversion conversion = {
        arch, info, fde, address, &machine->row, rule, {NO_REGISTER, 0}};
    return convert(&conversion) ? FDE_HAS_RULE : FDE_HAS_NO_RULE;
}

bool fde_starts_with_no_frame(const struct arch *arch, const struct cfi_machine *machine)
{
    return machine->first_cfa.place == CFI_IN_REGISTER && machine->first_cfa.value == arch->sp &&
           machine->first_cfa_offset == arch->call_push;
}

bool fde_can_resume(const struct cfi_machine *machine)
{
    return cfi_cell(&machine->row, 0).place == CFI_AT_OFFSET &&
           cfi_cell(&machine->row, 1).place == CFI_AT_OFFSET;
}
