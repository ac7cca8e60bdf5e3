/* The cache-miss path: the registry, then a module's CFI, then analysis. */
#include "analysis/analysis.h"
#include "api/stats.h"
#include "formats/eh_frame.h"
#include "formats/rule.h"
#include "formats/table.h"
#include "os/process.h"
#include "os/scratch.h"
#include "registry/registry.h"
#include "walk/cache.h"
#include "walk/libraries.h"

enum { LONGEST_ENTRY_STUB = 64 };

struct resolution {
    struct position position;
    struct site *site;
    struct jitunwind_rule rule;
    struct reader code;
    struct reader info;
    bool is_cacheable;
};

static bool analyse(struct resolution *work, uint64_t start, uint64_t end)
{
    const struct subject subject = {HOST_ARCH, &work->code, start, end, work->position};
    return analysis_rule(&subject, &work->rule);
}

static bool in_table(struct resolution *work, const struct record *record)
{
    const struct jitunwind_table table = record_table(record);
    struct function function;
    /* Unregistering a table waits for us, so its range can be read without a check. */
    reader_over_process(&work->code, record->start, record->size);
    reader_over_process(&work->info, record->start, record->size);
    if (!table_find(HOST_ARCH, &table, &work->info, position_address(work->position), &function))
        return analyse(work, 0, 0);
    work->site->function = function.start;
    return format_rule(&function, &work->code, work->position, &work->rule);
}

static bool saves_nothing_at_start(const struct function *function)
{
    struct jitunwind_rule first;
    return eh_frame_rule(function, (struct position){function->start, true}, &first) &&
           !first.saved &&
           (rule_has_no_frame(HOST_ARCH, &first) || !(first.flags & JITUNWIND_RULE_RETURN_SAVED));
}

static bool in_record(struct resolution *work, const struct record *record)
{
    work->site->flags |= SITE_REGISTERED;
    work->site->cookie = record->cookie;
    work->is_cacheable = true;
    if (record->is_table)
        return in_table(work, record);
    const struct function function = {.arch = HOST_ARCH,
                                      .format = record->format,
                                      .start = record->start,
                                      .end = record_end(record),
                                      .info = &work->info,
                                      .info_address = record->info_address,
                                      .base = record->base};
    reader_over_bytes(&work->info, record->data, record->info_address, record->info_size);
    work->site->function = record->start;
    if (!format_rule(&function, &work->code, work->position, &work->rule))
        return false;
    const struct subject subject = {HOST_ARCH, &work->code, function.start, function.end,
                                    work->position};
    if (work->rule.source == JITUNWIND_SOURCE_EH_FRAME && work->position.exact &&
        analysis_correct(&subject, saves_nothing_at_start(&function), &work->rule))
        stats_add(STAT_CORRECTED_RULES, 1);
    return true;
}

static bool flagged_rule(struct resolution *work, enum jitunwind_source source, uint32_t flags)
{
    rule_at_entry(HOST_ARCH, source, &work->rule);
    work->rule.flags |= flags;
    return true;
}

/* A cold part has an FDE of its own, which starts with the frame already built. */
static bool starts_at_entry(struct resolution *work, struct fde fde)
{
    struct jitunwind_rule first;
    return fde_rule(HOST_ARCH, &work->info, &fde, fde.start, &first) == FDE_HAS_RULE &&
           rule_has_no_frame(HOST_ARCH, &first);
}

static bool without_cfi(struct resolution *work)
{
    if (position_address(work->position) - process.entry >= LONGEST_ENTRY_STUB)
        return analyse(work, 0, 0);
    work->site->function = process.entry;
    return flagged_rule(work, JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_RULE_OUTERMOST);
}

static bool in_module(struct resolution *work, const struct module *module)
{
    uint64_t address = position_address(work->position);
    struct fde fde = {0};
    enum fde_result result = FDE_MALFORMED;
    if (module->eh_frame_hdr)
        fde.address = eh_frame_hdr_search(&work->info, module->eh_frame_hdr, address);
    if (fde.address)
        result = fde_rule(HOST_ARCH, &work->info, &fde, address, &work->rule);
    bool is_described = result != FDE_MALFORMED && address >= fde.start && address < fde.end;
    if (!is_described || work->position.pc == fde.end)
        work->site->flags |= SITE_AT_EDGE;
    if (!is_described) {
        /* Without CFI there are no edges to tell by, unless the next function has some. */
        if (!module->eh_frame_hdr ||
            eh_frame_hdr_search(&work->info, module->eh_frame_hdr, address + 1) == fde.address)
            work->site->flags &= (uint8_t)~SITE_AT_EDGE;
        return without_cfi(work);
    }
    work->site->function = fde.start;
    bool is_entered = starts_at_entry(work, fde);
    if (result == FDE_HAS_NO_RULE)
        return analyse(work, is_entered ? fde.start : 0, fde.end);
    const struct subject subject = {HOST_ARCH, &work->code, fde.start, fde.end, work->position};
    if (fde.can_resume && analysis_is_resuming(&subject))
        return false;
    if (analysis_correct(&subject, is_entered, &work->rule))
        stats_add(STAT_CORRECTED_RULES, 1);
    return true;
}

static bool in_native_code(struct resolution *work)
{
    struct module module;
    bool has_module = module_find(position_address(work->position), &module);
    if (has_module && module.is_permanent) {
        reader_over_process(&work->code, module.code.start, module.code.size);
        reader_over_process(&work->info, module.info.start, module.info.size);
    } else if (has_module) {
        work->site->identity = module.identity;
        if (module.identity.address && libraries_note(&module))
            work->site->flags |= SITE_NOTED_LIBRARY;
    }
    work->is_cacheable = has_module && (module.is_permanent || module.identity.address);
    if (HOST_ARCH->is_sigreturn(&work->code, work->position.pc, work->position.exact))
        return flagged_rule(work, JITUNWIND_SOURCE_SIGNAL_FRAME,
                            JITUNWIND_RULE_SIGNAL | JITUNWIND_RULE_INDIRECT);
    uint8_t byte;
    /* A call through a bad pointer. */
    if (work->position.exact && !has_module &&
        !reader_get(&work->code, work->position.pc, &byte, 1))
        return flagged_rule(work, JITUNWIND_SOURCE_ANALYSIS, JITUNWIND_RULE_GUESSED);
    return has_module ? in_module(work, &module) : analyse(work, 0, 0);
}

static void keep_rule(const struct jitunwind_rule *rule, struct site *site)
{
    site->source = (uint8_t)rule->source;
    site->rule_flags = (uint8_t)rule->flags;
    site->cfa_register = (uint8_t)rule->cfa_register;
    site->cfa_offset = rule->cfa_offset;
    site->return_register = (uint8_t)rule->return_register;
    site->return_offset = rule->return_offset;
    site->saved = rule->saved & HOST_CALLEE_SAVED;
    site->lost = rule->lost;
    int32_t *slot = site->slots;
    for (uint32_t rest = site->saved; rest; rest &= rest - 1)
        *slot++ = rule->offsets[lowest_bit(rest)];
    site->vectors.saved = (uint8_t)rule->saved_vectors;
    site->vectors.lost = (uint8_t)rule->lost_vectors;
    for (unsigned i = 0; i < SITE_VECTORS; i++) {
        site->vectors.offsets[i] = (int16_t)rule->vector_offsets[i];
        if (site->vectors.offsets[i] != rule->vector_offsets[i])
            site->vectors.lost |= (uint8_t)BIT(i);
    }
}

struct request {
    struct position position;
    bool is_only_whole;
    struct site *site;
};

static void resolve(void *argument)
{
    const struct request *request = argument;
    struct position position = request->position;
    struct resolution work = {.position = position, .site = request->site};
    *work.site = (struct site){.flags = request->is_only_whole ? SITE_ONLY_WHOLE : 0};
    reader_over_process(&work.code, 0, 0);
    reader_over_process(&work.info, 0, 0);

    uint64_t generation = cache_generation(position);
    const struct record *record = registry_find(position_address(position));
    if (record ? in_record(&work, record) : in_native_code(&work))
        keep_rule(&work.rule, work.site);
    if (!position.exact && HOST_ARCH->call_before(&work.code, position.pc) != CALL_NONE)
        work.site->flags |= SITE_FOLLOWS_CALL;

    stats_add(STAT_CACHE_MISSES, 1);
    if (work.site->source == JITUNWIND_SOURCE_ANALYSIS)
        stats_add(STAT_ANALYSED_RULES, 1);
    if (work.is_cacheable)
        cache_insert(position, generation, work.site);
    else
        stats_add(STAT_UNCACHED_RULES, 1);
}

bool site_resolve(struct position position, bool is_only_whole, struct site *site)
{
    static atomic_bool are_both_used; /* relaxed: a late reader costs one more miss */
    bool needs_both = atomic_load_explicit(&are_both_used, memory_order_relaxed);
    if (!is_only_whole && !needs_both)
        atomic_store_explicit(&are_both_used, true, memory_order_relaxed);
    struct request request = {position, is_only_whole && !needs_both, site};
    if (scratch_run(resolve, &request))
        return true;
    stats_add(STAT_BUSY_WALKS, 1);
    return false;
}

struct measuring {
    struct position position;
    uint64_t function;
    int32_t size;
};

static void measure(void *argument)
{
    struct measuring *work = argument;
    struct reader code;
    reader_over_process(&code, 0, 0);
    work->size =
        analysis_frame_size(&(struct subject){HOST_ARCH, &code, work->function, 0, work->position});
}

int32_t site_frame_size(struct position position, uint64_t function)
{
    struct measuring work = {position, function, -1};
    scratch_run(measure, &work);
    return work.size;
}
