/* Rules for glibc's swapcontext and setcontext on ARM64, which are recognised by their
 * instructions. swapcontext overwrites the link register at once, and keeps the return address in
 * the context that it saves. It then calls setcontext, which loses the pointer to that context.
 * From there on, the only stack that can be found is the one that is being switched to. */
#include "analysis/search.h"
#include "formats/rule.h"

enum { REACH = 48, AFTER_LOAD = 6, X1_IN_CONTEXT = 192 }; /* the first two are in instructions */

static const uint32_t saves_link = 0xa90bf81f; /* stp xzr, x30, [x0, #184] */
static const uint32_t loads_pc = 0xf940dc10;   /* ldr x16, [x0, #440] */
static const uint32_t loads_x2 = 0xa94c8c02;   /* ldp x2, x3, [x0, #200] */
static const struct limits whole = {.instructions = 2 * REACH};

struct search {
    struct jitunwind_rule *rule;
    bool is_found;
};

static enum verdict find_context(void *argument, const struct path *path,
                                 const struct instruction *instruction)
{
    struct search *search = argument;
    const struct value *registers = path->machine.registers;
    if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
        instruction->flow == FLOW_SYSCALL)
        return PATH_GOES_ON;
    if (instruction->flow != FLOW_INDIRECT || registers[1].kind != VALUE_LOADED ||
        registers[1].number != X1_IN_CONTEXT)
        return PATH_ENDS;
    rule_at_entry(&arch_arm64, JITUNWIND_SOURCE_ANALYSIS, search->rule);
    search->rule->flags = JITUNWIND_RULE_SIGNAL | JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_GUESSED;
    search->rule->cfa_register = registers[1].base;
    search->rule->lost = registers[ARM64_X19].kind == VALUE_LOADED ? 0 : ARM64_CALLEE_SAVED;
    rule_extend(search->rule);
    search->is_found = true;
    return SEARCH_ENDS;
}

static bool in_setcontext(const struct subject *subject, struct jitunwind_rule *rule)
{
    struct search search = {.rule = rule};
    struct path path;
    path_start(subject->arch, subject->position.pc, &path);
    paths_follow(subject, whole, &path, find_context, &search);
    return search.is_found;
}

static bool in_swapcontext(const struct subject *subject, uint64_t start,
                           struct jitunwind_rule *rule)
{
    struct subject function = *subject;
    struct jitunwind_rule found;
    function.start = start;
    if (search_from_entry(&function, start, whole, &found) != FOUND_PROOF)
        return false;
    *rule = found;
    return true;
}

bool analysis_ucontext_rule(const struct subject *subject, struct jitunwind_rule *rule)
{
    uint32_t words[2 * REACH];
    uint64_t first = subject->position.pc - sizeof words / 2;
    if (subject->arch->call_push || !subject->position.exact ||
        /* The code must be directly readable, as a library's is. */
        first - subject->code->address >= subject->code->size ||
        !reader_get(subject->code, first, words, sizeof words))
        return false;
    for (unsigned i = 0; i + 1 < 2 * REACH; i++) {
        if (words[i + 1] == saves_link && i <= REACH) /* it follows a nop or bti */
            return in_swapcontext(subject, first + i * sizeof *words, rule);
        if (words[i] == loads_pc && words[i + 1] == loads_x2 && i + AFTER_LOAD > REACH)
            return in_setcontext(subject, rule);
    }
    return false;
}
