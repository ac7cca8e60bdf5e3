/* Chooses which search to believe.
 *
 * Analysis runs instructions symbolically (machine.h) along every path (paths.h). There are two
 * searches (search.h), and each grades its result, from a hint to a proof. analysis_rule tries
 * these in order:
 *
 * 1. Run forward from the position to a return. The code that is still to run pops the frame, so
 *    the symbolic SP, return address and registers at the return are the rule. This needs no
 *    function start, and usually gives a proof.
 * 2. Run from the function's entry to the position, if the entry is known. The code that has run
 *    built the frame, so its stores say where the registers are. This serves code that never
 *    returns.
 * 3. Guess. Look backwards for a prologue, and run from there. Weigh that against whatever the
 *    first search found short of a proof, such as a jump that looks like a tail call. The
 *    instructions around the position decide how much evidence the guessed entry needs.
 * 4. Use a hint from the known entry, such as the frame at the function's first call.
 *
 * Any result short of a proof is marked as a guess. If the evidence is ambiguous there is no rule,
 * since a short stack is better than a wrong one. */
#include "analysis/decoder.h"
#include "analysis/search.h"
#include "formats/rule.h"

enum { MAX_GUESSED_ENTRIES = 4, LONGEST_PROLOGUE = 32, LONGEST_LEAD = 10 }; /* in instructions */
enum { BETWEEN_PUSHES = 64 };                                               /* in bytes */
enum { X64_SHORT_LOAD = 4, X64_LONG_LOAD = 7 };                             /* in bytes */
enum { EXIT_BUDGET = 3000 };                                                /* in units of work */

/* Says how hard to look for an entry. Most tail jumps are in stubs, which have no prologue, so the
 * search for a stub is short. It also crosses no call, because a stub often follows another
 * function's last call, which never returns. */
struct effort {
    uint64_t reach; /* how many bytes to look back */
    struct limits limits;
};

/* What the instructions around a position show about the code there. */
struct surroundings {
    const struct arch *arch;
    enum role role;
    bool may_go_to_case; /* a path reaches a jump that may be a computed goto */
    bool has_popped;
    bool uses_fp; /* the role was shown by an access through the frame pointer */
};

static const struct limits straight = {.instructions = 4 * LONGEST_PROLOGUE};
static const struct limits thorough = {.instructions = 2048, .cross_calls = true};
static const struct limits to_first_call = {.instructions = LONGEST_PROLOGUE};
static const struct effort for_function = {
    32768, {.instructions = 1024, .cross_calls = true, .guessed_entry = true}};
static const struct effort for_stub = {512, {.instructions = 128, .guessed_entry = true}};

/* From an instruction in a prologue, such as the one that saves the link register, goes back to the
 * start of the straight-line code before it. This works only with fixed-length instructions. */
static uint64_t prologue_start(const struct subject *subject, uint64_t address)
{
    uint8_t length = subject->arch->fixed_length;
    for (int i = 0; length && i < LONGEST_PROLOGUE && address - length >= subject->start; i++) {
        struct instruction before;
        if (!decode(subject->arch, subject->code, address - length, &before))
            break;
        bool is_probe_loop = before.flow == FLOW_BRANCH && before.displacement < 0;
        if (before.flow != FLOW_NEXT && !is_probe_loop)
            break;
        address -= length;
    }
    return address;
}

/* Tests a candidate entry on x86-64, where a byte pattern is weak evidence. The candidate must
 * follow padding, or build a frame before it does anything that only a function's body does. That
 * rejects a block that pushes a call's arguments, since it uses registers that it has not saved. */
static bool leads_to_prologue(const struct subject *subject, uint64_t address)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    struct machine machine;
    /* Int3, with which Go and some linkers fill gaps. */
    const uint8_t padding[] = {0xcc, 0xcc, 0xcc};
    uint8_t before[sizeof padding];
    if (!subject->is_generated &&
        reader_get(subject->code, address - sizeof before, before, sizeof before) &&
        memcmp(before, padding, sizeof padding) == 0 &&
        decode(arch, subject->code, address, &instruction))
        return instruction.flow != FLOW_STOP;
    machine_start(arch, &machine);
    for (int i = 0; i < LONGEST_LEAD && decode(arch, subject->code, address, &instruction) &&
                    (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH);
         i++, address += instruction.length) {
        /* Reads are ignored, because a Go prologue starts by comparing SP with a field of its
         * goroutine. */
        instruction.read = 0;
        enum role role = instruction_role(arch, &instruction);
        struct value sp = machine.registers[arch->sp];
        if (role != ROLE_UNKNOWN)
            return role == ROLE_PROLOGUE || sp.number < -WORD_SIZE;
        machine_execute(arch, &machine, &instruction);
    }
    struct value sp = machine.registers[arch->sp];
    return !is_offset_from(sp, arch->sp) || sp.number < 0; /* an epilogue raises SP instead */
}

static uint64_t previous_entry(const struct subject *subject, uint64_t before, uint64_t floor)
{
    const struct arch *arch = subject->arch;
    do
        before = patterns_of(arch)->previous_prologue(subject->code, before, floor);
    while (before && !arch->fixed_length && !leads_to_prologue(subject, before));
    return before;
}

static bool runs_straight_to(const struct subject *subject, uint64_t address, uint64_t end)
{
    struct instruction instruction;
    while (address < end && decode(subject->arch, subject->code, address, &instruction) &&
           (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH))
        address += instruction.length;
    return address >= end;
}

/* The end of an instruction can look like padding. A candidate that another prologue runs straight
 * into, or over, is part of that one. */
static uint64_t first_of_pushes(const struct subject *subject, uint64_t address)
{
    for (uint64_t earlier = address; earlier;) {
        uint64_t floor =
            address - subject->start > BETWEEN_PUSHES ? address - BETWEEN_PUSHES : subject->start;
        earlier = previous_entry(subject, earlier, floor);
        if (earlier && runs_straight_to(subject, earlier, address))
            address = earlier;
    }
    return address;
}

/* Searches from the nearest prologues before the position. This serves code with no known entry,
 * and funclets that were registered as part of their method. */
static enum finding search_from_guessed_entry(const struct subject *subject, struct effort effort,
                                              struct jitunwind_rule *rule)
{
    /* An interrupted instruction may itself be the entry. */
    uint64_t before =
        subject->position.pc + (subject->position.exact && !subject->arch->fixed_length);
    uint64_t floor =
        before - subject->start > effort.reach ? before - effort.reach : subject->start;
    enum finding best = FOUND_NOTHING;
    for (int i = 0; i < MAX_GUESSED_ENTRIES && best != FOUND_PROOF; i++) {
        before = previous_entry(subject, before, floor);
        if (!before)
            break;
        before = subject->arch->fixed_length ? before : first_of_pushes(subject, before);
        struct jitunwind_rule candidate;
        struct subject guessed = *subject;
        guessed.start = prologue_start(subject, before);
        enum finding finding =
            search_from_entry(&guessed, guessed.start, effort.limits, &candidate);
        if (finding == FOUND_NEAR && i == 0 && shares_jump_table(subject, guessed.start))
            finding = FOUND_CASE;
        if (finding == FOUND_PROOF || (finding != FOUND_NOTHING && i == 0)) {
            best = finding;
            *rule = candidate;
            rule->flags |= JITUNWIND_RULE_GUESSED;
        }
    }
    return best;
}

static enum verdict find_role(void *argument, const struct path *path,
                              const struct instruction *instruction)
{
    struct surroundings *found = argument;
    const struct arch *arch = found->arch;
    struct value sp = path->machine.registers[arch->sp];
    enum role role = instruction_role(arch, instruction);
    bool calls = instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
    /* In a body the stack is already aligned, so code that realigns it before a call is a
     * prologue. */
    if (calls && is_offset_from(sp, arch->sp) && sp.number % STACK_ALIGNMENT != 0)
        role = ROLE_PROLOGUE;
    found->role = role;
    found->uses_fp = role == ROLE_BODY && instruction->read & BIT(arch->fp);
    if (instruction->flow == FLOW_INDIRECT || instruction->flow == FLOW_SWITCH) {
        found->may_go_to_case |= may_be_computed_goto(arch, instruction);
        return role == ROLE_UNKNOWN ? PATH_ENDS : SEARCH_ENDS;
    }
    return role == ROLE_UNKNOWN ? PATH_GOES_ON : SEARCH_ENDS;
}

/* Looks at the instructions just before the position. They may also show that this is a function's
 * body, unless they have popped its frame. */
static void look_back(const struct subject *subject, struct surroundings *found)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    struct machine machine;
    if (patterns_of(arch)->follows_pop) {
        found->has_popped = patterns_of(arch)->follows_pop(subject->code, subject->position.pc);
        /* Unoptimised code loads a computed goto's target from its frame, just before the jump. */
        for (uint8_t length = X64_SHORT_LOAD; length <= X64_LONG_LOAD && !found->uses_fp;
             length += X64_LONG_LOAD - X64_SHORT_LOAD)
            found->uses_fp =
                decode(arch, subject->code, subject->position.pc - length, &instruction) &&
                instruction.length == length && instruction.read & BIT(arch->fp) &&
                instruction.effects[0].kind == EFFECT_LOAD;
        found->role = found->uses_fp ? ROLE_BODY : found->role;
        return;
    }
    machine_start(arch, &machine);
    for (uint64_t address = prologue_start(subject, subject->position.pc);
         address < subject->position.pc && decode(arch, subject->code, address, &instruction);
         address += instruction.length) {
        machine_execute(arch, &machine, &instruction);
        if (instruction_role(arch, &instruction) == ROLE_BODY)
            found->role = ROLE_BODY;
    }
    /* A body may reload SP from another register, to free an array. */
    found->has_popped =
        machine.has_popped &&
        (machine.has_restored || is_offset_from(machine.registers[arch->sp], arch->sp));
    found->role = found->has_popped ? ROLE_UNKNOWN : found->role;
}

static struct surroundings look_around(const struct subject *subject)
{
    struct surroundings found = {.arch = subject->arch, .role = ROLE_BODY};
    struct path path;
    if (!subject->position.exact)
        return found;
    found.role = ROLE_UNKNOWN;
    path_start(subject->arch, subject->position.pc, &path);
    paths_follow(subject, to_first_call, &path, find_role, &found);
    if (found.role == ROLE_UNKNOWN && found.may_go_to_case)
        look_back(subject, &found);
    return found;
}

/* Returns whether the straight-line code ahead saves the link register. That shows a prologue, even
 * one that first uses the registers that it has already saved. */
static bool is_about_to_save_link(const struct subject *subject)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    uint64_t address = subject->position.pc;
    for (int i = 0; arch->fixed_length && subject->position.exact && i < LONGEST_LEAD &&
                    decode(arch, subject->code, address, &instruction) &&
                    instruction.flow == FLOW_NEXT && !(instruction.clobbered & BIT(arch->lr));
         i++, address += instruction.length) {
        for (unsigned j = 0; j < instruction.effect_count; j++) {
            struct effect effect = instruction.effects[j];
            if (effect.target == arch->lr)
                return effect.kind == EFFECT_STORE && effect.source == arch->sp;
        }
    }
    return false;
}

/* Finds the rule inside a prologue. Until a function has saved the link register, only the
 * instructions just before the position have changed its frame. */
static bool search_in_prologue(const struct subject *subject, struct jitunwind_rule *rule)
{
    struct subject prologue = *subject;
    prologue.start = prologue_start(subject, subject->position.pc);
    if (!subject->arch->fixed_length ||
        search_from_entry(&prologue, prologue.start, straight, rule) != FOUND_PROOF)
        return false;
    rule->flags |= JITUNWIND_RULE_GUESSED;
    return true;
}

/* Finds the rule at a jump from its target's rule, which is the same because a jump changes no
 * register. For a stub whose target shows no exit, that is better evidence than whatever code lies
 * before the stub. */
static bool search_at_target(const struct subject *subject, struct jitunwind_rule *rule)
{
    struct instruction here;
    if (!subject->position.exact ||
        !decode(subject->arch, subject->code, subject->position.pc, &here) ||
        here.flow != FLOW_JUMP)
        return false;
    struct subject target = *subject;
    struct jitunwind_rule found;
    target.position.pc += (uint64_t)here.displacement;
    if (!subject_holds(subject, target.position.pc) ||
        search_from_guessed_entry(&target, for_stub, &found) != FOUND_PROOF)
        return false;
    *rule = found;
    return true;
}

/* Returns the weakest finding from a guessed entry that may be believed. The nearest prologue may
 * belong to another function: code with no frame often follows a function that never returns, or
 * one that ends with a computed goto. */
static enum finding needed_of_entry(enum finding exit, struct surroundings ahead)
{
    bool is_tail = exit == FOUND_TAIL || exit == FOUND_BARE;
    if (exit == FOUND_CASE || ahead.role == ROLE_PROLOGUE)
        return FOUND_PROOF;
    if (ahead.role == ROLE_UNKNOWN)
        return exit == FOUND_BARE ? FOUND_PROOF : FOUND_CASE;
    return is_tail ? FOUND_NEAR : FOUND_HINT;
}

/* Without a proof, chooses between what the search to an exit left in *rule and a search from a
 * guessed entry. Returns false if neither can be trusted. */
static bool guess(const struct subject *subject, enum finding exit, struct jitunwind_rule *rule)
{
    struct jitunwind_rule found;
    struct surroundings ahead = look_around(subject);
    bool is_tail = exit == FOUND_TAIL || exit == FOUND_BARE;
    /* Code that uses FP has a frame, unless it is outlined code that uses its caller's. */
    if (is_tail && ahead.uses_fp && !subject->is_generated &&
        (subject->arch->call_push || !(rule->flags & JITUNWIND_RULE_TAIL_JUMP))) {
        exit = FOUND_NOTHING;
        is_tail = false;
    }
    /* Any entry that a search would find is that of an earlier function. */
    if (exit == FOUND_CASE && is_about_to_save_link(subject))
        return !(rule->flags & JITUNWIND_RULE_RETURN_SAVED) || search_in_prologue(subject, rule);
    if (ahead.role == ROLE_PROLOGUE && exit != FOUND_CASE && !(is_tail && subject->is_generated) &&
        search_in_prologue(subject, &found)) {
        *rule = found;
        return true;
    }
    /* On x86-64, the constants in a series of stubs can look like a prologue, so no entry is
     * guessed for a stub. */
    bool is_stub =
        is_tail && (subject->is_generated || (ahead.role == ROLE_UNKNOWN && !ahead.may_go_to_case));
    if (is_stub && !subject->arch->fixed_length)
        return true;
    if (is_tail && !(rule->flags & JITUNWIND_RULE_TAIL_JUMP))
        ahead = (struct surroundings){.has_popped = true};
    enum finding entry =
        search_from_guessed_entry(subject, is_stub ? for_stub : for_function, &found);
    if (entry != FOUND_PROOF && !is_tail && exit != FOUND_CASE && search_at_target(subject, rule))
        return true;
    if (entry >= (is_stub ? FOUND_PROOF : needed_of_entry(exit, ahead))) {
        *rule = found;
        return true;
    }
    /* The frame has been popped, so the jump is a tail call, and what follows it is other code. */
    if (exit == FOUND_CASE && ahead.has_popped) {
        rule_at_entry(subject->arch, JITUNWIND_SOURCE_ANALYSIS, rule);
        rule->flags |= JITUNWIND_RULE_GUESSED;
    }
    /* The position may be in another part of a function with computed gotos, or in another
     * function. If nothing tells which, there is no rule. */
    bool is_unclear = (entry == FOUND_NEAR || entry == FOUND_CASE) && exit != FOUND_CASE &&
                      !is_stub && ahead.role == ROLE_UNKNOWN && !ahead.has_popped;
    return exit != FOUND_NOTHING && !is_unclear;
}

/* Searches for an exit with only part of the budget. In a large function that never returns, that
 * search would otherwise leave nothing for the search from the entry. */
static enum finding search_to_exit_capped(const struct subject *subject,
                                          struct jitunwind_rule *rule)
{
    struct budget *budget = subject->code->budget;
    int32_t kept = budget->left > EXIT_BUDGET + EXIT_BUDGET / 2 ? budget->left - EXIT_BUDGET : 0;
    budget->left -= kept;
    enum finding finding = search_to_exit(subject, thorough, rule);
    budget->left += kept;
    return finding;
}

bool analysis_rule(const struct subject *subject, struct jitunwind_rule *rule)
{
    if (analysis_ucontext_rule(subject, rule))
        return true;
    enum finding exit = search_to_exit_capped(subject, rule);
    if (exit == FOUND_PROOF || (exit == FOUND_RETURN && rule->flags & JITUNWIND_RULE_BUILDS_FRAME))
        return true;
    if (exit == FOUND_LEAVING && rule->source == JITUNWIND_SOURCE_NONE)
        rule->flags = RETURN_IS_OFF_STACK;
    if (exit == FOUND_LEAVING)
        return rule->source != JITUNWIND_SOURCE_NONE;

    struct jitunwind_rule known;
    /* If the exit pops a frame record, a helper that was called on the way from the entry may have
     * built that record. So the search from the entry then stops at the first call. */
    bool has_record = exit == FOUND_RETURN && rule->cfa_register == subject->arch->fp;
    enum finding from_known = subject->start && (!has_record || subject->position.exact)
                                  ? search_from_entry(subject, subject->start,
                                                      has_record ? to_first_call : thorough, &known)
                                  : FOUND_NOTHING;
    /* The unknown amount that the exit adds to SP may be the size of a large frame, and not that of
     * some arguments. The prologue would show that. */
    if (exit == FOUND_RETURN && !has_record && !subject->start && subject->arch->fixed_length &&
        search_from_guessed_entry(subject, for_function, &known) == FOUND_PROOF)
        *rule = known;
    if (from_known != FOUND_PROOF && (exit == FOUND_RETURN || guess(subject, exit, rule)))
        return true;
    if (from_known != FOUND_NOTHING)
        *rule = known;
    else
        rule->flags = 0;
    return from_known != FOUND_NOTHING;
}

int32_t analysis_frame_size(const struct subject *subject)
{
    struct jitunwind_rule rule;
    struct effort effort = {for_function.reach, thorough};
    effort.limits.prefers_sp = true;
    effort.limits.guessed_entry = !subject->start;
    enum finding finding = subject->start
                               ? search_from_entry(subject, subject->start, effort.limits, &rule)
                               : search_from_guessed_entry(subject, effort, &rule);
    return finding == FOUND_PROOF && rule.cfa_register == subject->arch->sp ? rule.cfa_offset : -1;
}
