/* The search to an exit. The code that is still to run pops the frame. So at a return, the symbolic
 * values of SP, the return address and the callee-saved registers say where the caller's values
 * were at the start.
 *
 * Most of this file deals with paths that can mislead. A call may never return, so that the path
 * runs on into other code. An indirect jump may be a tail call, a switch or a computed goto. */
#include "analysis/decoder.h"
#include "analysis/search.h"
#include "formats/rule.h"

/* These are in instructions. */
enum { LONGEST_CONSTANT = 4, LONGEST_EPILOGUE = 24, LONGEST_THREAD_EXIT = 4, SHORT_CALLEE = 256 };
enum { FARTHEST_CONSTANT = 128 };
enum { X64_SUM_LENGTH = 3, X64_CALL_LENGTH = 5 };

struct search {
    const struct subject *subject;
    struct jitunwind_rule *rule;
    enum finding finding;
    bool lacks_frame_size;    /* an exit adds an unknown amount to SP */
    uint64_t callee_to_check; /* if this function can return, `unproven` is a proof */
    struct jitunwind_rule unproven;
    bool has_checked_callee;
};

static void note(struct search *search, enum finding finding, const struct jitunwind_rule *rule)
{
    if (finding > search->finding) {
        search->finding = finding;
        *search->rule = *rule;
    }
}

static bool describe_cfa(const struct arch *arch, struct value sp, struct jitunwind_rule *rule)
{
    *rule = (struct jitunwind_rule){.struct_size = sizeof *rule,
                                    .source = JITUNWIND_SOURCE_ANALYSIS,
                                    .cfa_register = sp.base,
                                    .cfa_offset = sp.number};
    if (sp.kind == VALUE_OFFSET) {
        rule->cfa_offset += arch->call_push;
        return sp.base != arch->sp || rule->cfa_offset >= 0;
    }
    /* A function that realigns its stack keeps the old SP in its frame, so the CFA is loaded from
     * there. */
    rule->flags = JITUNWIND_RULE_INDIRECT;
    if (sp.addend + arch->call_push != 0) {
        rule_extend(rule);
        rule->cfa_addend = sp.addend + arch->call_push;
    }
    return (sp.kind == VALUE_LOADED || sp.kind == VALUE_MOVED) && is_from_stack(arch, sp);
}

/* When GCC realigns the stack, it keeps the old SP in r10 or r13, and the prologue pushes that
 * after setting FP. Returns whether the push is still to come. */
static bool will_save_sp(const struct arch *arch, const struct machine *machine)
{
    for (unsigned i = 0; arch->call_push && i < machine->store_count; i++) {
        const struct store *store = &machine->stores[i];
        struct value value = store->value;
        if (!is_offset_from(store->address, arch->sp) || store->address.number >= 0)
            continue;
        if (values_equal(value, first_value(X64_R10)) || values_equal(value, first_value(X64_R13)))
            return true;
        if (value.kind != VALUE_OFFSET || !(BIT(value.base) & arch->callee_saved))
            break; /* it is pushing a call's arguments */
    }
    return false;
}

static bool find_slot(const struct jitunwind_rule *rule, struct value value, struct slot *slot)
{
    if (value.kind == VALUE_LOADED) {
        *slot = rule_normalise(rule, (struct slot){value.base, value.number});
        return true;
    }
    *slot = (struct slot){NO_REGISTER, value.addend - rule->cfa_addend};
    return value.kind == VALUE_REACHED && rule->flags & JITUNWIND_RULE_INDIRECT &&
           value.base == rule->cfa_register && value.number == rule->cfa_offset;
}

/* A return address must lie in its own frame, unless the function shares its caller's frame. */
static bool is_in_frame(const struct arch *arch, const struct jitunwind_rule *rule)
{
    return !(rule->flags & JITUNWIND_RULE_RETURN_SAVED) || rule->return_offset < 0 ||
           rule_return_base(rule) != NO_REGISTER ||
           (rule->cfa_register == arch->sp && rule->cfa_offset == 0);
}

static bool describe_return(const struct arch *arch, const struct machine *machine, uint8_t via,
                            struct jitunwind_rule *rule)
{
    struct value sp = machine->registers[arch->sp];
    struct value address =
        arch->call_push ? machine_load(arch, machine, sp) : machine_register(machine, via);
    struct slot slot;
    if (!describe_cfa(arch, sp, rule) ||
        (rule->flags & JITUNWIND_RULE_INDIRECT && will_save_sp(arch, machine)))
        return false;
    /* A return address comes from outside the stack only with a shadow call stack, or when a
     * context is being resumed. */
    if (find_slot(rule, address, &slot) &&
        (slot.base == NO_REGISTER || (slot.base != arch->sp && !machine->has_called) ||
         slot.base == ARM64_X18))
        rule_save_return_in(rule, slot);
    else if ((address.kind == VALUE_OFFSET && address.number == 0) || address.kind == VALUE_UNSURE)
        rule->return_register = address.base;
    else
        return false;
    /* All slots must share the base of the first, so FP comes first: the caller needs it most. */
    for (uint32_t rest = arch->callee_saved, number = arch->fp; rest;
         rest &= ~BIT(number), number = rest ? lowest_bit(rest) : 0) {
        struct value value = machine->registers[number];
        if (find_slot(rule, value, &slot) &&
            (slot.base == NO_REGISTER || !machine->has_called || is_from_stack(arch, value)))
            rule_save_in(rule, number, slot);
        else if (!values_equal(value, first_value(number)))
            rule->lost |= BIT(number);
    }
    rule_lose_vectors(arch, rule);
    return is_in_frame(arch, rule);
}

/* A function that makes a call has a frame. If the exit pops none, the path probably ran past a
 * call that never returns. On ARM64, that shows as a lost return address instead. */
static bool has_frame_at_call(const struct arch *arch, const struct machine *machine,
                              const struct jitunwind_rule *rule)
{
    if (!is_offset_from(machine->call_sp, rule->cfa_register) ||
        rule->flags & JITUNWIND_RULE_INDIRECT)
        return true;
    int32_t distance = rule->cfa_offset - machine->call_sp.number;
    return distance >= 0 && (!arch->call_push || distance > arch->call_push);
}

/* A path probably also ran past such a call if its frame would leave the stack misaligned at the
 * call. Go is the exception, since it never aligns its stack. Its frames are known by having a
 * frame record, and by reloading at most one other register, an argument in rbx. */
static bool is_aligned(const struct arch *arch, const struct machine *machine,
                       const struct jitunwind_rule *rule)
{
    struct value record = machine->registers[arch->sp];
    record.number -= WORD_SIZE;
    return !is_offset_from(machine->call_sp, rule->cfa_register) ||
           rule->flags & JITUNWIND_RULE_INDIRECT ||
           (rule->cfa_offset - machine->call_sp.number) % STACK_ALIGNMENT == 0 ||
           rule_has_no_frame(arch, rule) ||
           (!(rule->saved & ~(BIT(arch->fp) | BIT(X64_RBX))) &&
            values_equal(machine_load(arch, machine, record), machine->registers[arch->fp]));
}

/* Describes code that switches to another stack, as longjmp does. The old caller can still be
 * found, until the registers that locate it are replaced. */
static bool describe_leaving(const struct arch *arch, const struct machine *machine,
                             struct jitunwind_rule *rule)
{
    if (machine->has_called || !is_offset_from(machine->left_sp, arch->sp))
        return false;
    rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, rule);
    rule->flags |= JITUNWIND_RULE_GUESSED;
    rule->cfa_offset += machine->left_sp.number;
    for (uint32_t rest = arch->callee_saved; rest; rest &= rest - 1) {
        if (machine->registers[lowest_bit(rest)].kind == VALUE_OFFSET)
            rule->lost |= BIT(lowest_bit(rest));
    }
    if (machine_register(machine, arch->lr).kind == VALUE_OFFSET || rule->cfa_offset < 0)
        rule->source = JITUNWIND_SOURCE_NONE;
    return true;
}

/* Describes a helper that builds its caller's frame, and takes its own return address off the stack
 * meanwhile. Until the helper has set FP, the caller's SP is just above where FP will point. */
static bool describe_frame_builder(const struct arch *arch, const struct machine *machine,
                                   uint8_t via, struct jitunwind_rule *rule)
{
    struct value sp = machine->registers[arch->sp];
    struct value fp = machine->registers[arch->fp];
    struct value address = arch->call_push ? machine->last_stored : machine_register(machine, via);
    bool sets_fp = arch->call_push && is_offset_from(fp, arch->sp) && fp.number >= -WORD_SIZE;
    if (machine->has_called || (!sets_fp && !values_equal(fp, first_value(arch->fp))) ||
        (sp.kind != VALUE_UNKNOWN && sp.kind != VALUE_ALIGNED &&
         !(is_offset_from(sp, arch->sp) && sp.number < 0)))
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

/* Recognises a subroutine that shares its caller's frame and keeps its return address on a private
 * stack, as the code from PCRE2's JIT does. The search must stop there, since any other exit would
 * be the caller's. */
static bool returns_from_subroutine(const struct arch *arch, const struct machine *machine,
                                    uint8_t via)
{
    struct value sp = machine->registers[arch->sp];
    struct value address =
        arch->call_push ? machine_load(arch, machine, sp) : machine_register(machine, via);
    bool is_off_stack = address.kind == VALUE_LOADED ? !is_from_stack(arch, address)
                                                     : address.kind == VALUE_REACHED;
    return is_offset_from(sp, arch->sp) && sp.number == -arch->call_push && is_off_stack;
}

/* Returns whether a frame was in place at the path's last indirect jump. The rule is the one for
 * the start of the path. */
static bool had_frame_at_jump(const struct arch *arch, const struct machine *machine,
                              const struct jitunwind_rule *rule)
{
    return !is_offset_from(machine->switch_sp, rule->cfa_register) ||
           rule->cfa_offset - machine->switch_sp.number > arch->call_push;
}

/* Handles a return or a tail call. It builds the rule, and grades it by what the path had to
 * assume. */
static enum verdict leave(struct search *search, const struct path *path, uint8_t via)
{
    const struct arch *arch = search->subject->arch;
    const struct machine *machine = &path->machine;
    struct jitunwind_rule rule;
    if (!describe_return(arch, machine, via, &rule)) {
        if (returns_from_subroutine(arch, machine, via)) {
            *search->rule = (struct jitunwind_rule){.struct_size = sizeof rule};
            search->finding = FOUND_LEAVING;
            return SEARCH_ENDS;
        }
        if (describe_leaving(arch, machine, &rule))
            note(search, FOUND_LEAVING, &rule);
        else if (describe_frame_builder(arch, machine, via, &rule))
            note(search, FOUND_RETURN, &rule);
        return PATH_ENDS;
    }
    bool is_ordinary = rule.cfa_register == arch->sp || rule.cfa_register == arch->fp;
    search->lacks_frame_size |= machine->pops_arguments;
    if (machine->pops_arguments) {
        rule.flags |= JITUNWIND_RULE_GUESSED;
        bool is_sure = rule.cfa_register == arch->fp || (is_ordinary && !machine->has_called);
        note(search, is_sure ? FOUND_RETURN : FOUND_HINT, &rule);
        return is_sure ? SEARCH_ENDS : PATH_ENDS;
    }
    bool is_sound = has_frame_at_call(arch, machine, &rule);
    if (is_sound && !path->has_computed_goto && is_aligned(arch, machine, &rule) &&
        !(arch->call_push && path->has_crossed_cold_call)) {
        note(search, FOUND_PROOF, &rule);
        return SEARCH_ENDS;
    }
    rule.flags |= JITUNWIND_RULE_GUESSED;
    if (path->has_computed_goto && is_sound && !had_frame_at_jump(arch, machine, &rule) &&
        search->finding == FOUND_TAIL)
        search->finding = FOUND_BARE;
    bool is_likely = is_sound && path->has_computed_goto && had_frame_at_jump(arch, machine, &rule);
    note(search, is_likely ? FOUND_CASE : FOUND_HINT, &rule);
    if (search->has_checked_callee || !arch->call_push || !is_ordinary || !path->callee ||
        path->has_computed_goto || path->has_crossed_cold_call)
        return PATH_ENDS;
    search->unproven = rule;
    search->callee_to_check = path->callee;
    return SEARCH_ENDS;
}

/* Handles a jump that may leave the function. If the jump may also be local, a pop before it does
 * not prove a tail call, since it could have freed a call's arguments or an array. */
static enum verdict jump_out(struct search *search, const struct path *path, bool may_be_tail,
                             bool may_be_local)
{
    const struct arch *arch = search->subject->arch;
    const struct machine *machine = &path->machine;
    struct jitunwind_rule popped;
    if (describe_leaving(arch, machine, &popped)) {
        note(search, FOUND_LEAVING, &popped);
        return PATH_ENDS;
    }
    if (machine->has_popped && may_be_local && !machine->has_restored) {
        bool is_possible = describe_return(arch, machine, arch->lr, &popped);
        popped.flags |= JITUNWIND_RULE_GUESSED;
        if (is_possible && !path->has_computed_goto && (may_be_tail || !machine->has_called))
            note(search, FOUND_TAIL, &popped);
        return PATH_GOES_ON;
    }
    if (machine->has_popped || (machine->pops_arguments && !may_be_local))
        return leave(search, path, arch->lr);
    if (may_be_tail && !machine->has_called && !path->has_computed_goto &&
        is_offset_from(machine->registers[arch->sp], arch->sp) &&
        (arch->call_push || values_equal(machine->registers[arch->lr], first_value(arch->lr)))) {
        struct jitunwind_rule rule;
        rule_at_entry(arch, JITUNWIND_SOURCE_ANALYSIS, &rule);
        rule.flags |= JITUNWIND_RULE_GUESSED | JITUNWIND_RULE_TAIL_JUMP;
        note(search, FOUND_TAIL, &rule);
    }
    return PATH_GOES_ON;
}

/* Recognises the outermost frame of a thread, which calls a function pointer and then makes the
 * exit system call. */
static enum verdict system_call(struct search *search, const struct path *path)
{
    const struct arch *arch = search->subject->arch;
    const struct value exit = constant_value(arch->exit_syscall);
    if (!values_equal(path->machine.registers[arch->syscall_register], exit))
        return PATH_GOES_ON;
    if (path->since_indirect_call > LONGEST_THREAD_EXIT)
        return PATH_ENDS;
    struct jitunwind_rule rule;
    rule_as_outermost(arch, &rule);
    note(search, FOUND_PROOF, &rule);
    return SEARCH_ENDS;
}

static enum verdict visit(void *argument, const struct path *path,
                          const struct instruction *instruction)
{
    struct search *search = argument;
    const struct subject *subject = search->subject;
    if (path->has_computed_goto && search->finding >= FOUND_CASE)
        return PATH_ENDS;
    switch (instruction->flow) {
    case FLOW_RETURN:
        return leave(search, path, instruction->via);
    case FLOW_INDIRECT:
    case FLOW_SWITCH: {
        bool switches = is_switch(path, instruction);
        bool may_be_local =
            switches || instruction->flow == FLOW_SWITCH ||
            (may_be_computed_goto(subject->arch, instruction) &&
             (!subject->is_generated || (path->machine.has_called && !path->machine.has_popped)));
        enum verdict verdict = jump_out(search, path, !switches, may_be_local);
        return verdict == PATH_GOES_ON && !may_be_local ? PATH_ENDS : verdict;
    }
    /* The target may be another function or a cold part. Following the jump is right for both. */
    case FLOW_JUMP:
        if (subject_holds(subject, jump_target(path, instruction)))
            return PATH_GOES_ON;
        return jump_out(search, path, true, subject->arch->call_push) == SEARCH_ENDS ? SEARCH_ENDS
                                                                                     : PATH_GOES_ON;
    case FLOW_SYSCALL:
        return system_call(search, path);
    default:
        return PATH_GOES_ON;
    }
}

/* Returns whether an instruction only builds a constant or a sum in a caller-saved register. */
static bool builds_operand(const struct subject *subject, uint64_t address)
{
    struct instruction instruction;
    if (!subject_holds(subject, address) ||
        !decode(subject->arch, subject->code, address, &instruction) ||
        instruction.effect_count != 1)
        return false;
    struct effect effect = instruction.effects[0];
    return (effect.kind == EFFECT_CONSTANT || effect.kind == EFFECT_INSERT ||
            effect.kind == EFFECT_COMBINE || effect.kind == EFFECT_SCALE) &&
           effect.target < ARM64_X19;
}

/* x86-64 code cannot be decoded backwards, so this looks only for the addition just before a
 * switch's jump. */
static bool follows_sum(const struct subject *subject, uint64_t address)
{
    struct instruction jump;
    struct instruction sum;
    return decode(subject->arch, subject->code, address, &jump) && jump.flow == FLOW_INDIRECT &&
           decode(subject->arch, subject->code, address - X64_SUM_LENGTH, &sum) &&
           sum.length == X64_SUM_LENGTH && sum.effect_count == 1 &&
           sum.effects[0].kind == EFFECT_COMBINE && sum.effects[0].target == jump.via;
}

/* Runs the instructions that lead straight to an address, which are all of one length. It may cross
 * direct calls, as if they changed no register. Returns where they start. */
static uint64_t run_lead(const struct subject *subject, uint64_t end, bool crosses_calls,
                         struct machine *machine)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    uint64_t address = end;
    for (int i = 0;
         i < (crosses_calls ? FARTHEST_CONSTANT : LONGEST_EPILOGUE) &&
         subject_holds(subject, address - arch->fixed_length) &&
         decode(arch, subject->code, address - arch->fixed_length, &instruction) &&
         (instruction.flow == FLOW_NEXT || (crosses_calls && instruction.flow == FLOW_CALL));
         i++)
        address -= arch->fixed_length;
    machine_start(arch, machine);
    for (uint64_t at = address; at < end && decode(arch, subject->code, at, &instruction);
         at += arch->fixed_length)
        machine_execute(arch, machine, &instruction);
    return address;
}

/* The instructions that work out a large frame's size may be spread through the epilogue. GCC even
 * puts them before calls, if it knows that the callees leave the register alone. */
static void learn_constants(const struct subject *subject, struct path *path)
{
    struct machine before;
    run_lead(subject, path->address, true, &before);
    for (unsigned number = 0; number < ARM64_X18; number++) {
        if (before.registers[number].kind == VALUE_CONSTANT)
            path->machine.registers[number] = before.registers[number];
    }
}

/* An indirect jump is a tail call if the link register has been restored before it. So is one that
 * follows the raising of SP by a constant, unless that could pop a call's arguments. */
static void prove_tail_call(struct search *search, struct path *path)
{
    const struct subject *subject = search->subject;
    const struct arch *arch = subject->arch;
    const struct limits limits = {.instructions = LONGEST_EPILOGUE, .skips_switches = true};
    struct jitunwind_rule rule;
    struct search trial = {.subject = subject, .rule = &rule};
    struct machine before;
    uint64_t lead = run_lead(subject, subject->position.pc, false, &before);
    struct value link = before.registers[arch->lr];
    bool has_link = link.kind == VALUE_LOADED && is_from_stack(arch, link);
    if (!has_link && (decode_call_before(arch, subject->code, lead) != CALL_NONE ||
                      !is_offset_from(before.registers[arch->sp], arch->sp)))
        return;
    path_start(arch, subject->position.pc, path);
    path->machine.has_popped = before.has_popped;
    path->machine.has_restored = true;
    paths_follow(subject, limits, path, visit, &trial);
    if (trial.finding == FOUND_PROOF && (has_link || rule.cfa_register == arch->sp))
        note(search, FOUND_PROOF, &rule);
}

struct callee_search {
    const struct arch *arch;
    bool has_returned;
};

static enum verdict find_return(void *argument, const struct path *path,
                                const struct instruction *instruction)
{
    struct callee_search *search = argument;
    const struct arch *arch = search->arch;
    bool is_indirect = instruction->flow == FLOW_INDIRECT || instruction->flow == FLOW_SWITCH;
    search->has_returned =
        instruction->flow == FLOW_RETURN
            ? values_equal(path->machine.registers[arch->sp], first_value(arch->sp))
            : is_indirect && may_be_computed_goto(arch, instruction) &&
                  path->machine.left_sp.kind == VALUE_UNKNOWN;
    return search->has_returned ? SEARCH_ENDS : PATH_GOES_ON;
}

/* Returns whether a callee certainly returns. GCC does not align the stack, or even build a frame,
 * for a callee that it knows does not need that. So a misaligned call proves nothing against a
 * path, if the callee returns. A callee that never returns does need alignment, since it ends up in
 * the C library. */
static bool surely_returns(const struct subject *caller, uint64_t callee, struct path *path)
{
    const struct subject subject = {caller->arch, caller->code, 0, 0, {callee, true}, false};
    const struct limits limits = {
        .instructions = SHORT_CALLEE, .cross_calls = true, .skips_switches = true};
    struct callee_search search = {subject.arch, false};
    path_start(subject.arch, callee, path);
    paths_follow(&subject, limits, path, find_return, &search);
    return search.has_returned;
}

static void start_at_return(const struct subject *subject, struct path *path)
{
    const struct arch *arch = subject->arch;
    struct instruction call;
    uint64_t address = path->address - (arch->fixed_length ? arch->fixed_length : X64_CALL_LENGTH);
    machine_call(arch, &path->machine);
    path->is_unconfirmed = true;
    if (!arch->call_push)
        path->machine.registers[ARM64_X18] = (struct value){0};
    if (decode_call_before(arch, subject->code, path->address) == CALL_INDIRECT)
        path->since_indirect_call = 0;
    else if (decode(arch, subject->code, address, &call) && call.flow == FLOW_CALL)
        path->callee = address + (uint64_t)call.displacement;
    /* If the callee is the outlined end of the prologue, it may not have set FP yet. */
    struct outlined code = path->callee ? outlined_at(subject, path->callee) : (struct outlined){0};
    if ((code.written & (BIT(arch->fp) | BIT(arch->sp))) == BIT(arch->fp))
        outlined_run(subject, code, &path->machine);
}

static void start_at_instruction(const struct subject *subject, struct path *path)
{
    uint8_t length = subject->arch->fixed_length;
    /* The size of a large frame, or the target of a switch, may already be in a register. So the
     * path starts at the instructions that put it there. */
    for (int i = 0;
         length && i < LONGEST_CONSTANT && builds_operand(subject, path->address - length); i++)
        path->address -= length;
    if (!length && follows_sum(subject, path->address))
        path->address -= X64_SUM_LENGTH;
}

static void follow(struct search *search, struct limits limits, struct path *path)
{
    const struct subject *subject = search->subject;
    path_start(subject->arch, subject->position.pc, path);
    if (!subject->position.exact)
        start_at_return(subject, path);
    else if (search->lacks_frame_size && subject->arch->fixed_length)
        learn_constants(subject, path);
    else
        start_at_instruction(subject, path);
    search->finding = FOUND_NOTHING;
    paths_follow(subject, limits, path, visit, search);
}

enum finding search_to_exit(const struct subject *subject, struct limits limits,
                            struct jitunwind_rule *rule)
{
    struct search search = {.subject = subject, .rule = rule};
    struct path path;
    if (!subject->position.exact && subject->position.pc == subject->end)
        return FOUND_NOTHING;
    follow(&search, limits, &path);
    if (search.callee_to_check && surely_returns(subject, search.callee_to_check, &path)) {
        *rule = search.unproven;
        rule->flags &= ~(uint32_t)JITUNWIND_RULE_GUESSED;
        return FOUND_PROOF;
    }
    search.has_checked_callee = true;
    if (search.callee_to_check || (search.finding != FOUND_PROOF && search.lacks_frame_size &&
                                   subject->position.exact && subject->arch->fixed_length))
        follow(&search, limits, &path);
    if (search.finding >= FOUND_TAIL && search.finding <= FOUND_CASE && subject->position.exact &&
        subject->arch->fixed_length)
        prove_tail_call(&search, &path);
    return search.finding;
}
