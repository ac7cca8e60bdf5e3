/* The code that is still to run takes the frame down, so running it says where everything is. */
#include "analysis/decoder.h"
#include "analysis/search.h"
#include "formats/rule.h"

enum { LONGEST_CONSTANT = 4, LONGEST_THREAD_EXIT = 4 }; /* in instructions */
enum { X64_SUM_LENGTH = 3 };

struct search {
    const struct subject *subject;
    struct jitunwind_rule *rule;
    enum finding finding;
};

static void note(struct search *search, enum finding finding, const struct jitunwind_rule *rule)
{
    if (finding > search->finding) {
        search->finding = finding;
        *search->rule = *rule;
    }
}

static bool describe_return(const struct arch *arch, const struct machine *machine, uint8_t via,
                            struct jitunwind_rule *rule)
{
    struct value sp = machine->registers[arch->sp];
    struct value address =
        arch->call_push ? machine_load(arch, machine, sp) : machine_register(machine, via);
    if (sp.kind != VALUE_OFFSET)
        return false;
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule,
                                    .source = JITUNWIND_SOURCE_ANALYSIS,
                                    .cfa_register = sp.base,
                                    .cfa_offset = sp.number + arch->call_push};
    if (address.kind == VALUE_LOADED && address.base == sp.base)
        rule_save_return(rule, address.number - rule->cfa_offset);
    else if (address.kind == VALUE_OFFSET && address.number == 0)
        rule->return_register = address.base;
    else
        return false;
    for (uint32_t rest = arch->callee_saved; rest; rest &= rest - 1) {
        unsigned number = lowest_bit(rest);
        struct value value = machine->registers[number];
        if (value.kind == VALUE_LOADED && value.base == sp.base)
            rule_save(rule, number, value.number - rule->cfa_offset);
        else if (!values_equal(value, first_value(number)))
            rule->lost |= BIT(number);
    }
    rule_doubt_vectors(arch, rule);
    return (sp.base != arch->sp || rule->cfa_offset >= 0) &&
           (!(rule->flags & JITUNWIND_RULE_RETURN_SAVED) || rule->return_offset < 0);
}

/* The stack is aligned at a call, and so is the CFA. If they are out of step, the path probably
 * ran past a call that never returns. With a link register, that shows in a lost return address. */
static bool is_in_step(const struct machine *machine, const struct jitunwind_rule *rule)
{
    if (!is_offset_from(machine->call_sp, rule->cfa_register))
        return true;
    int32_t distance = rule->cfa_offset - machine->call_sp.number;
    return distance > 0 && distance % STACK_ALIGNMENT == 0;
}

/* A helper that builds its caller's frame takes its own return address off the stack meanwhile.
 * Until it has set FP, the caller's SP is just above where FP will point. */
static bool describe_frame_builder(const struct arch *arch, const struct machine *machine,
                                   uint8_t via, struct jitunwind_rule *rule)
{
    struct value sp = machine->registers[arch->sp];
    struct value fp = machine->registers[arch->fp];
    struct value address = arch->call_push ? machine->last_stored : machine_register(machine, via);
    bool sets_fp = arch->call_push && is_offset_from(fp, arch->sp) && fp.number >= -WORD_SIZE;
    if (machine->has_called || (!sets_fp && !values_equal(fp, first_value(arch->fp))) ||
        (sp.kind != VALUE_UNKNOWN && !(is_offset_from(sp, arch->sp) && sp.number < 0)))
        return false;
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule,
                                    .source = JITUNWIND_SOURCE_ANALYSIS,
                                    .flags = JITUNWIND_RULE_GUESSED |
                                             (sets_fp ? JITUNWIND_RULE_BUILDS_FRAME : 0),
                                    .cfa_register = arch->sp,
                                    .cfa_offset = sets_fp ? fp.number + WORD_SIZE : 0,
                                    .return_register = address.base,
                                    .lost = arch->callee_saved & ~BIT(arch->fp)};
    if (sets_fp && address.kind == VALUE_LOADED && address.base == arch->sp)
        rule_save_return(rule, address.number - rule->cfa_offset);
    return rule->return_offset < 0 || (address.kind == VALUE_OFFSET && address.number == 0);
}

static enum verdict leave(struct search *search, const struct machine *machine, uint8_t via)
{
    const struct arch *arch = search->subject->arch;
    struct jitunwind_rule rule;
    if (!describe_return(arch, machine, via, &rule)) {
        if (describe_frame_builder(arch, machine, via, &rule))
            note(search, FOUND_RETURN, &rule);
        return PATH_ENDS;
    }
    bool is_ordinary = rule.cfa_register == arch->sp || rule.cfa_register == arch->fp;
    if (machine->pops_arguments) {
        rule.flags |= JITUNWIND_RULE_GUESSED;
        bool is_sure = rule.cfa_register == arch->fp || (is_ordinary && !machine->has_called);
        note(search, is_sure ? FOUND_RETURN : FOUND_HINT, &rule);
        return is_sure ? SEARCH_ENDS : PATH_ENDS;
    }
    if (is_ordinary && is_in_step(machine, &rule)) {
        note(search, FOUND_PROOF, &rule);
        return SEARCH_ENDS;
    }
    rule.flags |= JITUNWIND_RULE_GUESSED;
    note(search, FOUND_HINT, &rule);
    return PATH_ENDS;
}

/* On x64, what was popped before a jump that may be local could be a call's arguments. */
static enum verdict jump_out(struct search *search, const struct machine *machine, bool may_be_tail,
                             bool may_be_local)
{
    const struct arch *arch = search->subject->arch;
    struct jitunwind_rule popped;
    if (machine->has_popped && may_be_local && arch->call_push &&
        describe_return(arch, machine, arch->lr, &popped) && !popped.saved) {
        popped.flags |= JITUNWIND_RULE_GUESSED;
        note(search, may_be_tail ? FOUND_TAIL : FOUND_HINT, &popped);
        return PATH_GOES_ON;
    }
    if (machine->has_popped && leave(search, machine, arch->lr) == SEARCH_ENDS)
        return SEARCH_ENDS;
    if (may_be_tail && !machine->has_called &&
        is_offset_from(machine->registers[arch->sp], arch->sp) &&
        (arch->call_push || values_equal(machine->registers[arch->lr], first_value(arch->lr)))) {
        struct jitunwind_rule rule;
        rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, &rule);
        rule.flags |= JITUNWIND_RULE_GUESSED | JITUNWIND_RULE_TAIL_JUMP;
        note(search, FOUND_TAIL, &rule);
    }
    return PATH_GOES_ON;
}

/* A thread starts in code that calls a function pointer and then exits. */
static enum verdict system_call(struct search *search, const struct path *path)
{
    const struct arch *arch = search->subject->arch;
    const struct value exit = {VALUE_CONSTANT, 0, arch->exit_syscall};
    if (!values_equal(path->machine.registers[arch->syscall_register], exit))
        return PATH_GOES_ON;
    if (path->since_indirect_call > LONGEST_THREAD_EXIT)
        return PATH_ENDS;
    struct jitunwind_rule rule;
    rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, &rule);
    rule.flags = JITUNWIND_RULE_OUTERMOST;
    note(search, FOUND_PROOF, &rule);
    return SEARCH_ENDS;
}

static enum verdict visit(void *argument, const struct path *path,
                          const struct instruction *instruction)
{
    struct search *search = argument;
    const struct subject *subject = search->subject;
    switch (instruction->flow) {
    case FLOW_RETURN:
        return leave(search, &path->machine, instruction->via);
    case FLOW_INDIRECT:
    case FLOW_SWITCH: {
        bool goes_on = is_switch(path, instruction);
        if (jump_out(search, &path->machine, !goes_on, goes_on) == SEARCH_ENDS)
            return SEARCH_ENDS;
        return goes_on ? PATH_GOES_ON : PATH_ENDS;
    }
    case FLOW_JUMP: /* to another function or to a cold part: following it is right for both */
        if (subject_holds(subject, jump_target(path, instruction)))
            return PATH_GOES_ON;
        return jump_out(search, &path->machine, true, true);
    case FLOW_SYSCALL:
        return system_call(search, path);
    default:
        return PATH_GOES_ON;
    }
}

/* Whether an instruction does no more than build a constant or a sum in a scratch register. */
static bool builds_operand(const struct subject *subject, uint64_t address)
{
    struct instruction instruction;
    if (!subject_holds(subject, address) ||
        !decode(subject->arch, subject->code, address, &instruction) ||
        instruction.effect_count != 1)
        return false;
    struct effect effect = instruction.effects[0];
    return (effect.kind == EFFECT_CONSTANT || effect.kind == EFFECT_INSERT ||
            effect.kind == EFFECT_COMBINE) &&
           effect.target < ARM64_X19;
}

/* Where instructions vary in length, only the sum just before a switch's jump is looked for. */
static bool follows_sum(const struct subject *subject, uint64_t address)
{
    struct instruction jump;
    struct instruction sum;
    return decode(subject->arch, subject->code, address, &jump) && jump.flow == FLOW_INDIRECT &&
           decode(subject->arch, subject->code, address - X64_SUM_LENGTH, &sum) &&
           sum.length == X64_SUM_LENGTH && sum.effect_count == 1 &&
           sum.effects[0].kind == EFFECT_COMBINE && sum.effects[0].target == jump.via;
}

enum finding search_to_exit(const struct subject *subject, struct limits limits,
                            struct jitunwind_rule *rule)
{
    const struct arch *arch = subject->arch;
    struct search search = {subject, rule, FOUND_NOTHING};
    struct path path;
    path_start(arch, subject->position.pc, &path);
    if (!subject->position.exact) {
        if (path.address == subject->end)
            return FOUND_NOTHING;
        machine_call(arch, &path.machine);
        if (decode_call_before(arch, subject->code, path.address) == CALL_INDIRECT)
            path.since_indirect_call = 0;
    } else if (arch->fixed_length) {
        /* The size of a large frame, or the target of a switch, may be in a register already. */
        for (int i = 0;
             i < LONGEST_CONSTANT && builds_operand(subject, path.address - arch->fixed_length);
             i++)
            path.address -= arch->fixed_length;
    } else if (follows_sum(subject, path.address)) {
        path.address -= X64_SUM_LENGTH;
    }
    paths_follow(subject, limits, &path, visit, &search);
    return search.finding;
}
