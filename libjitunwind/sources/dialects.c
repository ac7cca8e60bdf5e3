/* Adds what a JIT's file does not say about its code. A perf map gives only ranges and names, but
 * some JITs can be recognised by those names, and their conventions are known. */
#include "formats/formats.h"
#include "sources/file.h"

#include <string.h>

struct dialect {
    const char *first_name; /* the JIT's helpers, which come first, have names that start so */
    enum jitunwind_format format;
    uint32_t flags;
    const char *roots[2]; /* a method is a root if its name starts with one of these */
};

static const struct dialect dialects[] = {
    /* Erlang/OTP 25 and later. On ARM64, x20 points to the Erlang process's stack. Every process
     * returns to normal_exit, and a scheduler's thread never returns from process_main. */
    {"global::",
#ifdef __aarch64__
     JITUNWIND_ANALYZE,
     JITUNWIND_CODE_STACK_REGISTER(20),
#else
     JITUNWIND_FRAME_POINTERS,
     0,
#endif
     {"erts_beamasm:normal_exit/0", "global::process_main"}},
};

/* Erlang puts a dollar sign before each name in a perf map, and not in a jitdump. */
static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name + (*name == '$'), prefix, strlen(prefix)) == 0;
}

/* Erlang's file leaves a function's first few instructions out of its range, and one of them pushes
 * the link register. */
static void include_push(struct jitunwind_method *method, uint32_t stack_register)
{
    enum { LONGEST_LEAD = 4, BASE_SHIFT = 5 };
    const uint32_t push = 0xf81f8c1e | stack_register << BASE_SHIFT; /* str x30, [xN, #-8]! */
    uint32_t lead[LONGEST_LEAD];
    if (!memory_read_checked((uintptr_t)method->code - sizeof lead, lead, sizeof lead))
        return;
    for (size_t count = 1; count <= LONGEST_LEAD; count++) {
        if (lead[LONGEST_LEAD - count] == push) {
            method->code = (const uint32_t *)method->code - count;
            method->code_size += count * sizeof *lead;
            return;
        }
    }
}

static void apply(const struct dialect *dialect, struct jitunwind_method *method)
{
    if (method->format == JITUNWIND_ANALYZE) {
        method->format = dialect->format;
        method->flags = dialect->flags;
    }
    if (format_stack_register(method) && !starts_with(method->name, dialect->first_name))
        include_push(method, format_stack_register(method));
    for (size_t i = 0; i < sizeof dialect->roots / sizeof *dialect->roots; i++)
        method->flags |= starts_with(method->name, dialect->roots[i]) ? JITUNWIND_CODE_ROOT : 0;
}

int parser_register(struct parser *parser, struct jitunwind_method method)
{
    for (size_t i = 0; !parser->has_method && i < sizeof dialects / sizeof *dialects; i++) {
        if (starts_with(method.name, dialects[i].first_name))
            parser->dialect = &dialects[i];
    }
    parser->has_method = true;
    if (parser->dialect)
        apply(parser->dialect, &method);
    return parser_count(parser, ranges_replace(&parser->ranges, method));
}
