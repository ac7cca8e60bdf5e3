/* The public functions of jitunwind.h, apart from those in sources/. Most forward to the active
 * instance. The signal-safe ones cannot set that up, so they fail if they are called before the
 * library's constructor. */
#include "api/instance.h"

#include "api/query.h"
#include "check/check.h"

#include <errno.h>

_Atomic(const struct instance *) active_instance;

/* Builds a struct start for the caller of the current function. __builtin_frame_address makes the
 * compiler build a frame record, from which the caller's FP is read. */
#define CALLER(ucontext)                                                                           \
    {                                                                                              \
        (ucontext), (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),      \
            *(const uint64_t *)__builtin_frame_address(0), false                                   \
    }

const char *jitunwind_version(void)
{
    return JITUNWIND_VERSION;
}

int jitunwind_register(const struct jitunwind_method *method)
{
    return instance_start()->register_method(method);
}

int jitunwind_register_table(const struct jitunwind_table *table)
{
    return instance_start()->register_table(table);
}

int jitunwind_unregister(const void *code)
{
    return instance_start()->unregister(code);
}

int jitunwind_set_repair_hook(jitunwind_repair_hook *hook, void *argument)
{
    return instance_start()->set_repair_hook(hook, argument);
}

int jitunwind_pin_library(const void *address)
{
    return instance_start()->pin_library(address);
}

int jitunwind_check(const struct jitunwind_rule_query *query, struct jitunwind_finding *findings)
{
    instance_start();
    return check_method(query, findings);
}

int jitunwind_lookup(const void *address, struct jitunwind_code *code, char *name, size_t name_size)
{
    const struct instance *instance = instance_get();
    return instance ? instance->lookup(address, code, name, name_size) : -ENOENT;
}

int jitunwind_find_function(const void *address, uint64_t *start)
{
    const struct instance *instance = instance_get();
    return instance ? instance->find_function(address, start) : -EAGAIN;
}

NOINLINE int jitunwind_capture(const struct jitunwind_walk_options *options,
                               struct jitunwind_stack *stack)
{
    struct start caller = CALLER(NULL);
    const struct instance *instance = instance_get();
    if (instance)
        return instance->capture(options, stack, &caller);
    if (!stack)
        return -EINVAL;
    stack->depth = 0;
    return JITUNWIND_END_BUSY;
}

NOINLINE int jitunwind_backtrace(const void *ucontext, void **pcs, int max)
{
    const struct start start = CALLER(ucontext);
    const struct instance *instance = instance_get();
    return instance ? instance->backtrace(&start, pcs, max) : 0;
}

NOINLINE int jitunwind_walk(const struct jitunwind_walk_options *options)
{
    struct start caller = CALLER(NULL);
    const struct instance *instance = instance_get();
    return instance ? instance->walk(options, &caller) : JITUNWIND_END_BUSY;
}

int jitunwind_rule_at(const struct jitunwind_rule_query *query, struct jitunwind_rule *rule)
{
    return instance_get() ? query_rule_at(query, rule) : -EAGAIN;
}

int jitunwind_get_stats(struct jitunwind_stats *stats)
{
    const struct instance *instance = instance_get();
    return instance ? instance->get_stats(stats) : -EAGAIN;
}

const char *jitunwind_end_name(enum jitunwind_end end)
{
    static const char *const names[] = {
        [JITUNWIND_END_COMPLETE] = "complete",
        [JITUNWIND_END_TRUNCATED] = "truncated",
        [JITUNWIND_END_NO_RULE] = "no rule",
        [JITUNWIND_END_BAD_RETURN] = "bad return address",
        [JITUNWIND_END_BAD_STACK] = "bad stack",
        [JITUNWIND_END_UNKNOWN_REGISTER] = "unknown register",
        [JITUNWIND_END_BUSY] = "busy",
        [JITUNWIND_END_OVER_BUDGET] = "over budget",
    };
    return (size_t)end < sizeof names / sizeof *names ? names[end] : "unknown";
}

const char *jitunwind_source_name(enum jitunwind_source source)
{
    static const char *const names[] = {
        [JITUNWIND_SOURCE_NONE] = "none",
        [JITUNWIND_SOURCE_ARM64_XDATA] = "xdata",
        [JITUNWIND_SOURCE_X64_UNWIND_INFO] = "unwind info",
        [JITUNWIND_SOURCE_EH_FRAME] = "eh_frame",
        [JITUNWIND_SOURCE_ANALYSIS] = "analysis",
        [JITUNWIND_SOURCE_SIGNAL_FRAME] = "signal frame",
        [JITUNWIND_SOURCE_FRAME_POINTER] = "frame pointer",
    };
    return (size_t)source < sizeof names / sizeof *names ? names[source] : "unknown";
}
