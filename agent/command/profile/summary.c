#include "command/profile/summary.h"

#include "command/base/terminal.h"

#include <stdlib.h>

#define INCOMPLETE "[incomplete: "
#define UNSAMPLED "[unsampled: "

enum { LONGEST_AMOUNT = 32, PERCENT = 100, TENTHS = 10 };

struct method {
    const char *name;
    double self;
    double total;
    uint32_t last_stack; /* plus one, so that recursion counts once */
};

struct scale {
    const char *unit;
    double size;
    const char *symbol;
};

struct amount {
    char text[LONGEST_AMOUNT];
};

static struct amount amount(double value, const char *unit)
{
    static const struct scale scales[] = {
        {"nanoseconds", 1e9, "s"}, {"nanoseconds", 1e6, "ms"}, {"nanoseconds", 1e3, "us"},
        {"nanoseconds", 1, "ns"},  {"bytes", 0x1p30, "GiB"},   {"bytes", 0x1p20, "MiB"},
        {"bytes", 0x1p10, "KiB"},  {"bytes", 1, "B"},
    };
    struct amount result;
    for (const struct scale *scale = scales; scale < scales + sizeof scales / sizeof *scales;
         scale++) {
        if (strcmp(unit, scale->unit) == 0 && value >= scale->size) {
            (void)snprintf(result.text, sizeof result.text, "%.*f %s", scale->size > 1 ? 2 : 0,
                           value / scale->size, scale->symbol);
            return result;
        }
    }
    (void)snprintf(result.text, sizeof result.text, "%.0f", value);
    return result;
}

/* Methods are indexed by their names' numbers. Returns the profile's total. */
static double add_up(const struct profile *profile, struct method *methods, double *incomplete)
{
    double total = 0;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        double value = stack.values[profile->type->value_count - 1];
        for (size_t depth = 0; depth < stack.depth; depth++) {
            uint32_t name = catalog_location_name(profile->catalog, stack.locations[depth]);
            struct method *method = &methods[name];
            method->name = catalog_text(profile->catalog, name);
            method->self += depth == 0 ? value : 0;
            method->total += method->last_stack != i + 1 ? value : 0;
            method->last_stack = i + 1;
            if (depth + 1 == stack.depth &&
                (!strncmp(method->name, INCOMPLETE, strlen(INCOMPLETE)) ||
                 !strncmp(method->name, UNSAMPLED, strlen(UNSAMPLED))))
                *incomplete += value;
        }
        total += value;
    }
    return total;
}

static int hottest_first(const void *left, const void *right)
{
    const struct method *a = left;
    const struct method *b = right;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static void print_total(FILE *stream, const struct profile *profile, double total)
{
    const struct value_type *type = shown_type(profile);
    bool is_scaled = !strcmp(type->unit, "nanoseconds") || !strcmp(type->unit, "bytes");
    bool is_timed = profile->duration_nanoseconds > 0;
    print_line(stream, "%s: %s%s%s%s%s", type->name, amount(total, type->unit).text,
               is_scaled ? "" : " ", is_scaled ? "" : type->unit, is_timed ? ", over " : "",
               is_timed ? amount((double)profile->duration_nanoseconds, "nanoseconds").text : "");
}

static void print_methods(FILE *stream, const struct method *methods, size_t count,
                          const char *unit, double total)
{
    print_line(stream, "%11s %6s  %11s %6s  %s", "SELF", "", "TOTAL", "", "METHOD");
    for (const struct method *method = methods; method < methods + count && method->total > 0;
         method++)
        print_line(stream, "%11s %5.1f%%  %11s %5.1f%%  %s", amount(method->self, unit).text,
                   PERCENT * method->self / total, amount(method->total, unit).text,
                   PERCENT * method->total / total, method->name);
}

void summary_print(FILE *stream, const struct saved_profile *saved, unsigned most_methods,
                   bool is_from_agent)
{
    const struct profile *profile = &saved->profile;
    size_t count = saved->catalog.strings.count;
    struct method *methods = calloc(count + 1, sizeof *methods);
    if (!methods) {
        complain("out of memory");
        return;
    }
    double incomplete = 0;
    double total = add_up(profile, methods, &incomplete);
    qsort(methods, count, sizeof *methods, hottest_first);
    print_total(stream, profile, total);
    if (total > 0)
        print_methods(stream, methods, count < most_methods ? count : most_methods,
                      shown_type(profile)->unit, total);
    else
        print_line(stream, "The profile has no samples.");
    for (size_t at = 0; at < saved->comments.length; at += strlen(saved->comments.bytes + at) + 1)
        print_line(stream, "%s", saved->comments.bytes + at);
    if (total > 0 && (is_from_agent || incomplete > 0)) /* rounded down, so 100% means all */
        print_line(stream, "Complete stacks: %.1f%%",
                   (double)(int)((total - incomplete) / total * PERCENT * TENTHS) / TENTHS);
    free(methods);
}
