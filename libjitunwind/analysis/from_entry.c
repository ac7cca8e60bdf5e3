/* The search from the entry. The code that has already run built the frame, so running it again
 * symbolically shows where each of the caller's registers is. If no path reaches the position, the
 * frame at an earlier stage serves as a hint. */
#include "analysis/search.h"
#include "formats/rule.h"

/* How far a path has come, from the worst hint to the best. More of the prologue may follow the
 * setting of FP, and a call may have arguments on the stack. */
enum stage { STAGE_ENTRY, STAGE_FRAME_POINTER, STAGE_CALL, STAGE_JUMP, STAGE_ARRIVED };

struct search {
    const struct subject *subject;
    struct jitunwind_rule *rule;
    enum finding finding;
    enum stage stage;
    bool has_computed_goto;
    struct limits limits;
};

/* Finds the slot that still holds a register's value from the entry. The slot is relative to the
 * entry's SP. */
static bool find_slot(const struct arch *arch, const struct machine *machine, unsigned number,
                      int32_t *slot)
{
    struct value sp = machine->registers[arch->sp];
    for (unsigned i = 0; i < machine->store_count; i++) {
        const struct store *store = &machine->stores[i];
        *slot = store->address.number;
        if (values_equal(store->value, first_value(number)) &&
            is_offset_from(store->address, arch->sp) &&
            (!is_offset_from(sp, arch->sp) || *slot >= sp.number))
            return true;
    }
    return false;
}

/* FP is the better base where there is one, because another path to the same position may have
 * grown the frame. */
static bool describe_cfa(const struct arch *arch, const struct machine *machine, bool prefers_sp,
                         struct jitunwind_rule *rule)
{
    struct value sp = machine->registers[arch->sp];
    struct value fp = machine->registers[arch->fp];
    bool has_record = is_offset_from(fp, arch->sp) &&
                      values_equal(machine_load(arch, machine, fp), first_value(arch->fp));
    /* Go keeps its frame record below SP, where a callee's rule does not look for it. */
    has_record &= !is_offset_from(sp, arch->sp) || fp.number >= sp.number;
    bool use_fp = (has_record && !prefers_sp) || !is_offset_from(sp, arch->sp);
    struct value base = use_fp ? fp : sp;
    rule->cfa_register = use_fp ? arch->fp : arch->sp;
    /* While GCC realigns the stack on x86-64, it keeps the old SP in one of these. */
    for (int i = 0; arch->call_push && i < 2 && !is_offset_from(base, arch->sp); i++) {
        rule->cfa_register = i ? X64_R13 : X64_R10;
        base = machine->registers[rule->cfa_register];
        if (is_offset_from(base, arch->sp) && base.number == arch->call_push) {
            rule->cfa_offset = 0;
            return true;
        }
        base = fp;
    }
    rule->cfa_offset = arch->call_push - base.number;
    return is_offset_from(base, arch->sp) && base.number <= 0 &&
           (use_fp || !machine->pops_arguments);
}

/* The return address may be stored outside the stack, at a place that some register still points
 * to. */
static bool describe_stored_link(const struct arch *arch, const struct machine *machine,
                                 struct jitunwind_rule *rule)
{
    for (unsigned i = 0; i < machine->store_count; i++) {
        struct value address = machine->stores[i].address;
        if (!values_equal(machine->stores[i].value, first_value(arch->lr)) ||
            is_from_stack(arch, address))
            continue;
        for (uint8_t number = 0; number < arch->fp; number++) {
            struct value pointer = machine->registers[number];
            if (is_offset_from(pointer, address.base)) {
                rule_save_return_in(rule, (struct slot){number, address.number - pointer.number});
                return true;
            }
        }
    }
    return false;
}

static bool describe_return(const struct arch *arch, const struct machine *machine,
                            struct jitunwind_rule *rule)
{
    int32_t slot;
    if (arch->call_push)
        return values_equal(machine_load(arch, machine, first_value(arch->sp)),
                            (struct value){VALUE_LOADED, arch->sp, 0, 0});
    if (find_slot(arch, machine, arch->lr, &slot)) {
        rule_save_return(rule, slot);
        return true;
    }
    for (int number = arch->lr; number >= 0; number--) {
        rule->return_register = (uint32_t)number;
        if (values_equal(machine->registers[number], first_value(arch->lr)))
            return true;
    }
    return describe_stored_link(arch, machine, rule);
}

static bool describe(const struct arch *arch, const struct machine *machine, bool prefers_sp,
                     struct jitunwind_rule *rule)
{
    rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, rule);
    for (uint32_t rest = arch->callee_saved; rest; rest &= rest - 1) {
        unsigned number = lowest_bit(rest);
        int32_t slot;
        if (find_slot(arch, machine, number, &slot))
            rule_save(rule, number, slot - arch->call_push);
        else if (!values_equal(machine->registers[number], first_value(number)))
            rule->lost |= BIT(number);
    }
    if (!describe_cfa(arch, machine, prefers_sp, rule))
        return false;
    rule_lose_vectors(arch, rule);
    return describe_return(arch, machine, rule);
}

/* Grades a path that has reached the position. From a guessed entry, it may have run on into the
 * next function. A path through a computed goto still counts for something, since most code in such
 * a function is reached only that way. */
static enum finding path_strength(const struct search *search, const struct path *path)
{
    if (!path->is_unconfirmed || !search->limits.guessed_entry)
        return FOUND_PROOF;
    if (!path->has_computed_goto)
        return FOUND_ADJOINING;
    return path->may_have_left ? FOUND_NEAR : FOUND_CASE;
}

/* Returns whether an indirect jump stays in the function. While a frame is in place, the jump
 * cannot be a tail call. */
static bool stays(const struct arch *arch, const struct path *path,
                  const struct instruction *instruction)
{
    bool switches = is_switch(path, instruction);
    if (values_equal(path->machine.registers[arch->sp], first_value(arch->sp)))
        return switches && !path->machine.has_popped;
    return switches || may_be_computed_goto(arch, instruction);
}

/* Records the rule at a stage. A later stage gives a better hint, or shows that an earlier hint
 * does not hold. */
static void note(struct search *search, const struct path *path, enum stage stage)
{
    struct jitunwind_rule rule;
    if (stage <= search->stage && stage != STAGE_ARRIVED)
        return;
    bool is_described =
        describe(search->subject->arch, &path->machine, search->limits.prefers_sp, &rule);
    enum finding finding = stage == STAGE_ARRIVED ? path_strength(search, path) : FOUND_HINT;
    if (stage == STAGE_ARRIVED && (!is_described || finding < search->finding))
        return;
    search->stage = stage;
    search->finding = is_described ? finding : FOUND_NOTHING;
    rule.flags |= finding == FOUND_PROOF ? 0 : JITUNWIND_RULE_GUESSED;
    if (is_described)
        *search->rule = rule;
}

static enum verdict visit(void *argument, const struct path *path,
                          const struct instruction *instruction)
{
    struct search *search = argument;
    const struct subject *subject = search->subject;
    const struct arch *arch = subject->arch;
    struct position position = subject->position;
    bool calls = instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
    bool is_indirect = instruction->flow == FLOW_INDIRECT || instruction->flow == FLOW_SWITCH;
    if (calls && search->limits.guessed_entry &&
        values_equal(path->machine.registers[arch->sp], first_value(arch->sp)))
        return PATH_ENDS; /* a call with no frame shows that the guessed entry is wrong */
    if (position.exact ? path->address == position.pc
                       : calls && path->address + instruction->length == position.pc) {
        note(search, path, STAGE_ARRIVED);
        return search->finding == FOUND_PROOF ? SEARCH_ENDS : PATH_ENDS;
    }
    bool straddles = position.pc - path->address - 1 < instruction->length - 1U;
    if (straddles || !subject_holds(subject, path->address) ||
        (is_indirect && !stays(arch, path, instruction)))
        return PATH_ENDS;
    if (is_indirect || calls)
        note(search, path, calls ? STAGE_CALL : STAGE_JUMP);
    else if (is_offset_from(path->machine.registers[arch->fp], arch->sp))
        note(search, path, STAGE_FRAME_POINTER);
    search->has_computed_goto |= is_indirect && !is_switch(path, instruction);
    return PATH_GOES_ON;
}

enum finding search_from_entry(const struct subject *subject, uint64_t entry, struct limits limits,
                               struct jitunwind_rule *rule)
{
    struct search search = {.subject = subject, .rule = rule, .limits = limits};
    struct path path;
    path_start(subject->arch, entry, &path);
    paths_follow(subject, limits, &path, visit, &search);
    return search.finding == FOUND_HINT && search.has_computed_goto ? FOUND_NEAR : search.finding;
}
