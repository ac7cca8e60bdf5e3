/* Which search to believe. */
#include "analysis/decoder.h"
#include "analysis/search.h"

enum { MOST_GUESSED_ENTRIES = 4, LONGEST_PROLOGUE = 32 }; /* instructions */

/* How hard to look for an entry. Most tail jumps are in stubs, which have none, so that search
 * is short. It crosses no call, since a stub often follows a
 * function's last call, which never returns. */
struct effort {
    uint64_t reach; /* bytes */
    struct limits limits;
};

static const struct limits thorough = {.instructions = 2048, .cross_calls = true};
static const struct limits to_first_call = {.instructions = LONGEST_PROLOGUE};
static const struct effort for_function = {32768, {.instructions = 1024, .cross_calls = true}};
static const struct effort for_stub = {512, {.instructions = 128}};

/* From the saving of the link register back to the start of its prologue. */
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

/* For code with no known entry, and for funclets that were registered with their method. */
static enum finding search_from_guessed_entry(const struct subject *subject, struct effort effort,
                                              struct jitunwind_rule *rule)
{
    /* An interrupted instruction may be the entry itself. */
    uint64_t before =
        subject->position.pc + (subject->position.exact && !subject->arch->fixed_length);
    uint64_t floor =
        before - subject->start > effort.reach ? before - effort.reach : subject->start;
    enum finding best = FOUND_NOTHING;
    for (int i = 0; i < MOST_GUESSED_ENTRIES && best != FOUND_PROOF; i++) {
        before = subject->arch->previous_prologue(subject->code, before, floor);
        if (!before)
            break;
        struct jitunwind_rule candidate;
        struct subject guessed = *subject;
        guessed.start = prologue_start(subject, before);
        enum finding finding =
            search_from_entry(&guessed, guessed.start, effort.limits, &candidate);
        if (finding > best) {
            best = finding;
            *rule = candidate;
            rule->flags |= JITUNWIND_RULE_GUESSED;
        }
    }
    return best;
}

/* Where instructions vary in length, the constants in a run of stubs can look like a prologue.
 * There, only a jump through a register is doubted: it may be a switch. */
static bool may_have_frame(const struct subject *subject)
{
    struct instruction here;
    return subject->arch->fixed_length ||
           (decode(subject->arch, subject->code, subject->position.pc, &here) &&
            here.flow == FLOW_INDIRECT && here.via != NO_REGISTER);
}

/* A jump changes no register, so it shares its target's rule. For a stub whose function shows no
 * exit, that is better evidence than whatever lies before the stub. */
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

bool analysis_rule(const struct subject *subject, struct jitunwind_rule *rule)
{
    enum finding exit = search_to_exit(subject, thorough, rule);
    if (exit == FOUND_PROOF || (exit == FOUND_RETURN && rule->flags & JITUNWIND_RULE_BUILDS_FRAME))
        return true;

    struct jitunwind_rule known;
    struct jitunwind_rule guessed;
    /* If the exit pops a frame record, a call on the way from the entry may have built it. */
    bool has_record = exit == FOUND_RETURN && rule->cfa_register == subject->arch->fp;
    enum finding from_known = subject->start && (!has_record || subject->position.exact)
                                  ? search_from_entry(subject, subject->start,
                                                      has_record ? to_first_call : thorough, &known)
                                  : FOUND_NOTHING;
    if (from_known == FOUND_PROOF)
        *rule = known;
    if (from_known == FOUND_PROOF || exit == FOUND_RETURN)
        return true;
    if (exit == FOUND_TAIL && !may_have_frame(subject))
        return true;
    enum finding from_guessed =
        search_from_guessed_entry(subject, exit == FOUND_TAIL ? for_stub : for_function, &guessed);
    if (exit == FOUND_TAIL && from_guessed != FOUND_PROOF)
        return true;
    if (from_guessed != FOUND_PROOF && search_at_target(subject, rule))
        return true;
    if (from_guessed != FOUND_NOTHING)
        *rule = guessed;
    else if (from_known != FOUND_NOTHING)
        *rule = known;
    return exit != FOUND_NOTHING || from_known != FOUND_NOTHING || from_guessed != FOUND_NOTHING;
}

int32_t analysis_frame_size(const struct subject *subject)
{
    struct jitunwind_rule rule;
    struct effort effort = {for_function.reach, thorough};
    effort.limits.prefers_sp = true;
    enum finding finding = subject->start
                               ? search_from_entry(subject, subject->start, effort.limits, &rule)
                               : search_from_guessed_entry(subject, effort, &rule);
    return finding == FOUND_PROOF && rule.cfa_register == subject->arch->sp ? rule.cfa_offset : -1;
}
