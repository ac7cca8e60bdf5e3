#include "api/query.h"

#include "analysis/conventions.h"
#include "formats/cfi.h"
#include "formats/rule.h"
#include "os/scratch.h"
#include "os/struct_size.h"

#include <errno.h>

struct request {
    const struct jitunwind_rule_query *query;
    struct jitunwind_rule *rule;
    int result;
};

/* Converts an extended rule to a plain one, for a caller that does not understand the extension.
 * Returns false if that would lose more than some saved registers. */
static bool narrow(struct jitunwind_rule *rule)
{
    if (!(rule->flags & JITUNWIND_RULE_EXTENDED))
        return true;
    rule->flags &= ~(uint32_t)JITUNWIND_RULE_EXTENDED;
    if (rule->slots_base != rule_slots_base(rule)) {
        rule->lost |= rule->saved;
        rule->saved = 0;
    }
    return !(rule->flags & JITUNWIND_RULE_SIGNAL) && rule->cfa_addend == 0 &&
           rule->index_register == NO_REGISTER && rule->return_base == NO_REGISTER;
}

static int answer(const struct jitunwind_rule_query *theirs, struct jitunwind_rule *rule)
{
    struct jitunwind_rule_query query;
    struct jitunwind_method method;
    const struct arch *arch;
    int error = format_import_query(theirs, &query, &method, &arch);
    if (error)
        return error;
    bool exact = !(query.flags & JITUNWIND_WALK_FROM_RETURN);
    if ((query.flags & ~(uint32_t)(JITUNWIND_WALK_FROM_RETURN | JITUNWIND_QUERY_EXTENDED)) ||
        !rule || rule->struct_size < MIN_RULE_SIZE || query.offset - !exact >= method.code_size)
        return -EINVAL;

    uint64_t start = query.code_address;
    struct function function;
    struct budget budget = BUDGET_UNLIMITED;
    struct reader info = {.budget = &budget};
    struct cfi_machine machine;
    struct jitunwind_rule found;
    error = format_open(arch, &method, start, &function, &info);
    if (error)
        return error;
    struct reader code = reader_over_bytes(method.code, start, method.code_size, &budget);
    const struct subject subject = {arch, &code, start, function.end, {start + query.offset, exact},
                                    true};
    function.machine = &machine;
    const struct conventions conventions = {method.format == JITUNWIND_FRAME_POINTERS,
                                            format_stack_register(&method)};
    bool may_extend = query.flags & JITUNWIND_QUERY_EXTENDED;
    if (method.flags & JITUNWIND_CODE_ROOT)
        rule_as_outermost(arch, &found);
    else if (!(format_rule(&function, &code, subject.position, &found) &&
               (may_extend || narrow(&found))) &&
             !(conventions_rule(&subject, conventions, &found) && (may_extend || narrow(&found))))
        return -ENODATA;
    struct_export(rule, &found, sizeof found);
    return 0;
}

static void serve(void *argument)
{
    struct request *request = argument;
    request->result = answer(request->query, request->rule);
}

int query_rule_at(const struct jitunwind_rule_query *query, struct jitunwind_rule *rule)
{
    struct request request = {query, rule, -EAGAIN};
    scratch_run(serve, &request);
    return request.result;
}
