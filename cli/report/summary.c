#include "cli/report/summary.h"

#include "cli/report/processes.h"
#include "cli/support/terminal.h"
#include "profile/model/unsampled.h"

#include <stdlib.h>

enum { LONGEST_AMOUNT = 32, PERCENT = 100, TENTHS = 10 };

struct method {
    const char *name;
    double self;
    double total;
    /* The last stack that added to `total`, plus one, so that a recursive method counts once. */
    uint32_t last_stack;
};

struct sums {
    double total;
    double incomplete;
    double unsampled;
    double unobservable; /* the unsampled time that no sampler inside a process could have seen */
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

static void add_by_root(struct sums *sums, const char *root, double value)
{
    sums->total += value;
    if (strncmp(root, INCOMPLETE_PREFIX, strlen(INCOMPLETE_PREFIX)) == 0)
        sums->incomplete += value;
    if (strncmp(root, UNSAMPLED_PREFIX, strlen(UNSAMPLED_PREFIX)) == 0)
        sums->unsampled += value;
    for (enum unsampled_cause cause = 0; cause <= UNSAMPLED_END; cause++)
        sums->unobservable += strcmp(root, unsampled_frame(cause)) == 0 ? value : 0;
}

/* Fills in `methods`, which is indexed by each name's number in the catalog. */
static struct sums add_up(const struct profile *profile, struct method *methods)
{
    struct sums sums = {0};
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
            if (depth + 1 == stack.depth)
                add_by_root(&sums, method->name, value);
        }
    }
    return sums;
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

static void print_processes(FILE *stream, const struct profile *profile, size_t most, double total)
{
    struct process_shares shares = processes_list(profile);
    const struct process_share *all = shares.items;
    size_t count = shares.count;
    if (count > 0)
        print_line(stream, "%11s %6s  %7s  %-20s %s", "SHARE", "", "PID", "PROCESS",
                   "HOTTEST METHOD");
    for (size_t i = 0; i < count && i < most; i++)
        print_line(stream, "%11s %5.1f%%  %7s  %-20s %s",
                   amount(all[i].value, shown_type(profile)->unit).text,
                   PERCENT * all[i].value / total, all[i].pid, all[i].name, all[i].hottest);
    if (count > most)
        print_line(stream, "%11s and %zu more", "", count - most);
    vector_free(&shares);
}

static void print_coverage(FILE *stream, struct sums sums, bool is_from_agent)
{
    double observable = sums.total - sums.unobservable;
    double complete = sums.total - sums.incomplete - sums.unsampled;
    if (sums.unsampled > 0)
        print_line(stream, "Unsampled time: %.1f%%", PERCENT * sums.unsampled / sums.total);
    /* The share is rounded down, so that 100% means that every stack is complete. */
    if (observable >= 1 && (is_from_agent || complete < sums.total))
        print_line(stream, "Complete stacks: %.1f%%",
                   sums.incomplete == 0 && sums.unsampled == sums.unobservable
                       ? PERCENT
                       : (double)(int)(complete / observable * PERCENT * TENTHS) / TENTHS);
}

void summary_print(FILE *stream, const struct profile *profile, const struct text *comments,
                   unsigned most_rows, bool is_from_agent)
{
    size_t count = profile->catalog->strings.count;
    struct method *methods = calloc(count + 1, sizeof *methods);
    if (!methods) {
        complain("out of memory");
        return;
    }
    const struct sums sums = add_up(profile, methods);
    qsort(methods, count, sizeof *methods, hottest_first);
    print_total(stream, profile, sums.total);
    if (sums.total > 0) {
        print_methods(stream, methods, count < most_rows ? count : most_rows,
                      shown_type(profile)->unit, sums.total);
        print_processes(stream, profile, most_rows, sums.total);
    } else {
        print_line(stream, "The profile has no samples.");
    }
    for (size_t at = 0; at < comments->length; at += strlen(comments->bytes + at) + 1)
        print_line(stream, "%s", comments->bytes + at);
    print_coverage(stream, sums, is_from_agent);
    free(methods);
}
