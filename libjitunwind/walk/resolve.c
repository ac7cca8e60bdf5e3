/* A miss first looks for unwind data, in the registry or in an ELF object. It then analyses the
 * code if there is no data, or if the data needs checking. ranking.h says which evidence wins.
 * Last, it works out how the site can be invalidated, since only then may the site be cached. */
#include "walk/resolve.h"

#include "analysis/conventions.h"
#include "analysis/decoder.h"
#include "formats/eh_frame.h"
#include "formats/rule.h"
#include "os/process.h"
#include "registry/registry.h"
#include "walk/libraries.h"
#include "walk/ranking.h"
#include "walk/stats.h"
#include "walk/unregistered.h"

enum { LARGEST_HASHED_FUNCTION = 8192, LONGEST_FIBER_ROOT = 32 };
/* An analysis that may not finish leaves this much of the budget for following frame pointers. */
enum { FOR_FRAME_POINTERS = 800 };
/* An analysis that spends more than FUTILE_ANALYSIS and finds no rule makes its region futile; see
 * unregistered.h. Later ones there get only SHORT_ANALYSIS. */
enum { SHORT_ANALYSIS = 128, FUTILE_ANALYSIS = 1000 };

/* What the unwind data has given, and what remains to be done. */
struct findings {
    struct subject subject;
    struct conventions conventions;
    struct jitunwind_rule *rule;
    bool has_rule;
    bool needs_analysis;
    bool needs_check;
    bool is_entered; /* see ranking_check */
    bool can_resume; /* see analysis_is_resuming */
    bool has_fde;    /* work->fde holds an FDE of a library */
};

static void ask_for_analysis(struct findings *found, uint64_t start, uint64_t end)
{
    found->needs_analysis = true;
    found->subject.start = start;
    found->subject.end = end;
}

static void give_flagged_rule(struct findings *found, enum jitunwind_source source, uint32_t flags)
{
    rule_at_entry(HOST_ARCH, source, found->rule);
    found->rule->flags |= flags;
    found->has_rule = true;
}

/* The return address at the root of a goroutine, a fiber or a JIT's stack follows no call, since
 * the runtime stored it there. It is accepted all the same. */
static void give_root(struct resolution *work, struct findings *found)
{
    work->site->flags |= SITE_FOLLOWS_CALL;
    give_flagged_rule(found, JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_RULE_OUTERMOST);
}

static void in_record(struct resolution *work, const struct record *record, struct findings *found)
{
    struct position position = work->request->position;
    struct function function;
    work->site->flags |= SITE_REGISTERED;
    work->site->cookie = record->cookie;
    work->is_cacheable = true;
    if (!position.exact && record_has_call_ending_at(record, position.pc))
        work->site->flags |= SITE_FOLLOWS_CALL;
    found->conventions =
        (struct conventions){record->format == JITUNWIND_FRAME_POINTERS, record->stack_register};
    bool has_function = record_function(record, &work->info, position_address(position), &function);
    if (has_function) {
        work->site->function = found->subject.start = function.start;
        found->subject.end = function.end;
    }
    if (record->is_root)
        return give_root(work, found);
    if (!has_function)
        return ask_for_analysis(found, 0, 0);
    function.machine = &work->machine;
    found->has_rule = format_rule(&function, &work->code, position, found->rule);
    found->needs_analysis = !found->has_rule;
    /* A JIT's CFI is not checked at call sites, because its code could only be read through the
     * kernel. */
    if (found->has_rule && function.format == JITUNWIND_EH_FRAME && position.exact) {
        found->needs_check = true;
        found->is_entered = !(work->machine.first_described & HOST_CALLEE_SAVED) &&
                            (fde_starts_with_no_frame(HOST_ARCH, &work->machine) ||
                             !(work->machine.first_described & BIT(HOST_RETURN_COLUMN)));
    }
}

static void without_cfi(struct resolution *work, struct findings *found, uint64_t nearest_fde)
{
    struct position position = work->request->position;
    uint64_t address = position_address(position);
    if ((!position.exact && HOST_PATTERNS->is_goroutine_root(&work->code, position.pc)) ||
        HOST_PATTERNS->is_fiber_root(&work->code, position.pc))
        return give_root(work, found);
    /* Without CFI, the end of this function is unknown. It shows only if the next function has an
     * FDE that starts here. */
    if (work->module->eh_frame_hdr &&
        eh_frame_hdr_search(&work->info, work->module->eh_frame_hdr, address + 1) != nearest_fde)
        work->site->flags |= SITE_AT_EDGE;
    if (!process_entry_holds(address))
        return ask_for_analysis(found, 0, 0);
    work->site->function = process.entry;
    give_flagged_rule(found, JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_RULE_OUTERMOST);
}

static void in_module(struct resolution *work, struct findings *found)
{
    struct position position = work->request->position;
    uint64_t address = position_address(position);
    uint64_t nearest;
    found->subject.is_generated = false;
    enum fde_result result = FDE_MALFORMED;
    if (module_find_fde(work->module, &work->info, address, &work->fde, &nearest))
        result = fde_rule(HOST_ARCH, &work->info, &work->fde, address, &work->machine, found->rule);
    if (result == FDE_MALFORMED)
        return without_cfi(work, found, nearest);
    if ((work->fde.end - work->fde.start <= LONGEST_FIBER_ROOT || position.pc == work->fde.end) &&
        HOST_PATTERNS->is_fiber_root(&work->code, position.pc))
        return give_root(work, found);
    if (position.pc == work->fde.end)
        work->site->flags |= SITE_AT_EDGE;
    work->site->function = found->subject.start = work->fde.start;
    found->subject.end = work->fde.end;
    found->has_fde = true;
    found->is_entered = fde_starts_with_no_frame(HOST_ARCH, &work->machine);
    if (result == FDE_HAS_NO_RULE)
        return ask_for_analysis(found, found->is_entered ? work->fde.start : 0, work->fde.end);
    found->has_rule = true;
    found->can_resume = fde_can_resume(&work->machine);
    found->needs_check = found->can_resume || ranking_needs_check(&found->subject, found->rule);
}

static void open_module(struct resolution *work)
{
    bool is_recorded = true;
    uint64_t address = position_address(work->request->position);
    const struct elf_module *module = module_find_permanent(address);
    if (!module) {
        module = libraries_locate(work->state, &work->info, work->request, &work->module_storage,
                                  &is_recorded);
        /* Empties the fingerprint, since no rule depends on the headers that were just read. */
        windows_clear(&work->windows);
    }
    work->module = module;
    if (!module)
        return;
    if (module->is_readable && (module->is_permanent || work->request->is_live)) {
        reader_trust(&work->code, module->code.start, module->code.size);
        reader_trust(&work->info, module->info.start, module->info.size);
    }
    if (!module->is_permanent) {
        work->site->identity = module->identity;
        work->site->flags |= is_recorded ? SITE_RECORDED_LIBRARY : 0;
    }
    work->is_cacheable = module->is_permanent || module->has_build_id;
}

static void in_native_code(struct resolution *work, struct findings *found)
{
    struct reader *code = &work->code;
    struct position position = work->request->position;
    uint8_t byte;
    if (HOST_PATTERNS->is_sigreturn(code, position.pc, position.exact))
        give_flagged_rule(found, JITUNWIND_SOURCE_SIGNAL_FRAME,
                          JITUNWIND_RULE_SIGNAL | JITUNWIND_RULE_INDIRECT);
    else if (work->module)
        in_module(work, found);
    else if (position.exact &&
             /* The code is unreadable, so a call has just gone through a bad pointer. */
             !reader_get(code, position.pc, &byte, 1))
        give_flagged_rule(found, JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_RULE_GUESSED);
    else if (position.exact || decode_call_before(HOST_ARCH, code, position.pc) != CALL_NONE)
        ask_for_analysis(found, 0, 0);
}

/* Analyses the code, to find a rule or to check the data's. A check that runs out of budget changes
 * nothing. */
static void analyse_code(struct site *site, struct findings *found)
{
    const struct budget *budget = found->subject.code->budget;
    struct jitunwind_rule rule = *found->rule;
    if (found->needs_analysis) {
        found->has_rule = conventions_rule(&found->subject, found->conventions, found->rule);
        if (!found->has_rule)
            site->rule_flags = (uint8_t)found->rule->flags;
        if (found->conventions.stack_register &&
            (!found->has_rule || found->rule->cfa_register == found->conventions.stack_register))
            site->flags |= SITE_ON_SECOND_STACK;
    } else if (found->can_resume && analysis_is_resuming(&found->subject)) {
        found->has_rule = !found->subject.position.exact || analysis_will_call(&found->subject);
        found->rule->saved = found->rule->saved_vectors = 0;
        found->rule->lost = HOST_CALLEE_SAVED;
        rule_lose_vectors(HOST_ARCH, found->rule);
        site->flags |= SITE_RESUMING;
    } else {
        bool is_replaced = ranking_check(&found->subject, found->is_entered, &rule);
        if (!budget_is_spent(budget))
            *found->rule = rule;
        if (is_replaced && !budget_is_spent(budget))
            stats_count(STAT_CORRECTED_RULES);
    }
}

/* Returns the budget for an analysis. It clears *is_final if a later walk could give it more. */
static int32_t budget_for_analysis(const struct resolution *work, const struct findings *found,
                                   bool *is_final)
{
    int32_t left = work->budget.left;
    int32_t allowed = walk_code_budget(work->state);
    *is_final &= allowed >= left;
    if (!*is_final && found->needs_analysis)
        left = left > FOR_FRAME_POINTERS ? left - FOR_FRAME_POINTERS : 0;
    return allowed < left ? allowed : left;
}

/* Analyses the code within the walk's limit for that. Returns false if more budget might give
 * another result, so that this one must not be cached. */
static bool analyse_within_budget(struct resolution *work, struct findings *found, bool is_final)
{
    const uint64_t pc = work->request->position.pc;
    const int32_t left = work->budget.left;
    int32_t allowed = budget_for_analysis(work, found, &is_final);
    /* Return addresses are few, so each of them gets a full analysis once. */
    bool may_be_futile = work->request->position.exact &&
                         (work->site->flags & (SITE_GENERATED | SITE_REGISTERED)) == SITE_GENERATED;
    bool is_cut_short = may_be_futile && allowed >= SHORT_ANALYSIS && unregistered_is_futile(pc);
    work->budget.left = allowed = is_cut_short ? SHORT_ANALYSIS : allowed;
    analyse_code(work->site, found);

    const int32_t spent = allowed - work->budget.left;
    bool has_finished = !budget_is_spent(&work->budget);
    bool had_its_budget = is_final || is_cut_short || has_finished;
    bool is_proved = found->has_rule && !(found->rule->flags & JITUNWIND_RULE_GUESSED);
    if (is_cut_short && !has_finished && !is_proved)
        found->has_rule = false; /* the guess has not seen the evidence against it */
    if (is_cut_short ||
        (may_be_futile && had_its_budget && !found->has_rule && spent > FUTILE_ANALYSIS))
        unregistered_note_futile(pc, found->has_rule);
    work->state->spent_on_code =
        had_its_budget ? work->state->spent_on_code + (uint32_t)spent : WALK_BUDGET;
    if (has_finished || found->needs_analysis)
        work->budget.left = left - spent;
    return had_its_budget && (has_finished || found->has_rule || !is_cut_short);
}

static bool fingerprint_range(struct fingerprint *fingerprint, struct range segment, uint64_t start,
                              uint64_t end)
{
    return range_holds(segment, start) && range_holds(segment, end - 1) &&
           fingerprint_add(fingerprint, start, memory_at(start), end - start);
}

/* Takes the fingerprint of a rule in a library that has no build id. Such a library's headers do
 * not tell it from another build of the same size. So the fingerprint covers the FDE, and also the
 * code if the rule came from that. Returns whether the site may be cached. */
static bool fingerprint_in_library(struct resolution *work, const struct findings *found)
{
    struct fingerprint *fingerprint = &work->site->fingerprint;
    const struct range code = work->module->code;
    uint64_t pc = work->request->position.pc;
    work->site->flags |= SITE_HASHES_LIBRARY;
    if (!work->module->identity.extent || !work->code.size)
        return false;
    if (found->has_fde && !fingerprint_range(fingerprint, work->module->info, work->fde.address,
                                             work->fde.program_end))
        return false;
    if (found->has_rule && found->rule->source == JITUNWIND_SOURCE_EH_FRAME)
        return true;
    if (found->has_fde && work->fde.end - work->fde.start <= LARGEST_HASHED_FUNCTION)
        return fingerprint_range(fingerprint, code, work->fde.start, work->fde.end);
    /* The function is too large or its bounds are unknown, so the code around the position stands
     * in for it. */
    uint64_t start = pc - code.start > FINGERPRINT_BLOCK ? pc - FINGERPRINT_BLOCK : code.start;
    uint64_t end = code.start + code.size - pc > FINGERPRINT_BLOCK ? pc + FINGERPRINT_BLOCK
                                                                   : code.start + code.size;
    return fingerprint_range(fingerprint, code, start, end);
}

static void keep_rule(const struct jitunwind_rule *rule, struct site *site)
{
    site->source = (uint8_t)rule->source;
    site->rule_flags = (uint8_t)rule->flags;
    site->cfa_register = (uint8_t)rule->cfa_register;
    site->cfa_offset = rule->cfa_offset;
    site->return_register = (uint8_t)rule->return_register;
    site->return_offset = rule->return_offset;
    site->cfa_addend = rule->cfa_addend;
    site->index_register =
        rule->flags & JITUNWIND_RULE_EXTENDED ? rule->index_register : NO_REGISTER;
    site->return_base = rule_return_base(rule);
    site->slots_base = rule_slots_base(rule);
    site->saved = rule->saved & HOST_CALLEE_SAVED;
    site->lost = rule->lost;
    site->fp_slot = rule->offsets[HOST_FP];
    int32_t *slot = site->slots;
    for (uint32_t rest = site->saved; rest; rest &= rest - 1)
        *slot++ = rule->offsets[lowest_bit(rest)];
    site->vectors.saved = (uint8_t)rule->saved_vectors;
    site->vectors.lost = (uint8_t)rule->lost_vectors;
    for (uint32_t rest = HOST_HAS_VECTORS ? site->vectors.saved : 0; rest; rest &= rest - 1) {
        unsigned i = lowest_bit(rest);
        site->vectors.offsets[i] = (int16_t)rule->vector_offsets[i];
        if (site->vectors.offsets[i] != rule->vector_offsets[i])
            site->vectors.lost |= (uint8_t)BIT(i);
    }
}

/* Looks for unwind data. Returns false if the request only looks ahead, and the code is of a kind
 * that never gets compact rules. */
static bool find_data(struct resolution *work, struct findings *found)
{
    struct position position = work->request->position;
    const struct record *record = registry_find(position_address(position));
    if (record && (!record->is_table || record_borrow_table(record, work->slot, &work->info))) {
        work->code = work->info;
        in_record(work, record, found);
    } else {
        open_module(work);
        if (work->request->is_ahead && !work->is_cacheable)
            return false;
        in_native_code(work, found);
    }
    if (!position.exact && !(work->site->flags & SITE_FOLLOWS_CALL) &&
        decode_call_before(HOST_ARCH, &work->code, position.pc) != CALL_NONE)
        work->site->flags |= SITE_FOLLOWS_CALL;
    return true;
}

/* An address that follows no call may be garbage. Unused parts of a code heap hold zeros. */
static bool may_be_code(struct resolution *work)
{
    uint32_t word;
    return work->request->position.exact || work->site->flags & SITE_FOLLOWS_CALL ||
           (reader_get(&work->code, work->request->position.pc, &word, sizeof word) && word != 0);
}

/* is_final says that this attempt has the full budget for one rule. If even that is not enough, a
 * retry would get no further, so the site is cached with whatever was found. */
static int fill_site(struct resolution *work, bool is_final)
{
    struct site *site = work->site;
    struct findings found = {
        .subject = {HOST_ARCH, &work->code, 0, 0, work->request->position, true},
        .rule = &work->rule};
    if (!find_data(work, &found))
        return JITUNWIND_END_NO_RULE;
    if (budget_is_spent(&work->budget) && !is_final)
        return JITUNWIND_END_OVER_BUDGET;
    if (found.subject.is_generated && !found.has_rule && may_be_code(work))
        site->flags |= SITE_GENERATED;
    bool is_settled = !(found.needs_analysis || found.needs_check) ||
                      analyse_within_budget(work, &found, is_final);
    if (found.has_rule && (is_settled || !found.needs_analysis))
        keep_rule(found.rule, site);
    if (!is_settled) {
        /* Data that there was no budget to check is used for this walk only. So is the absence of a
         * rule, which lets the walk try the frame pointer. */
        work->is_cacheable = false;
        return found.can_resume ? JITUNWIND_END_OVER_BUDGET : STEPPED;
    }
    if (!work->is_cacheable && work->module) {
        work->is_cacheable = fingerprint_in_library(work, &found);
    } else if (!work->is_cacheable) {
        site->fingerprint = work->windows.fingerprint;
        work->is_cacheable = site->fingerprint.extents[0] != 0;
    }
    return STEPPED;
}

int resolve(struct resolution *work)
{
    struct budget *whole = &work->state->budget;
    if (!budget_spend(whole, COST_MISS))
        return JITUNWIND_END_OVER_BUDGET;
    const int32_t allowed = whole->left < RULE_BUDGET ? whole->left : RULE_BUDGET;
    work->budget.left = allowed;
    work->is_cacheable = false;
    work->module = NULL;
    work->code = work->info = reader_over_process(&work->windows, &work->budget);
    windows_clear(&work->windows);
    memset(work->site, 0, sizeof *work->site);
    int result = fill_site(work, allowed == RULE_BUDGET);
    walk_spend(work->state, (uint32_t)(allowed - work->budget.left), false);
    return result;
}
