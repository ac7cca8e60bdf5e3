#include "cli/support/options.h"

#include "agent/settings/quantity.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/support/terminal.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 10, DECIMAL = 10, HELP_COLUMN = 20 };

enum kind { FLAG, STRING, NUMBER, TIME, RATE, LIST };

struct option_spec {
    char letter;
    enum kind kind;
    const char *name;
    const char *value_name;
    size_t field;
    const char *help;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec specs[] = {
    {'o', LIST, "output", "FILE", FIELD(outputs),
     "write FILE: .pb.gz, .html, .folded, .speedscope.json, .firefox.json.gz or .csv; repeatable"},
    {'d', TIME, "duration", "SECONDS", FIELD(seconds),
     "stop profiling after this long, such as 30 or 5m"},
    {'t', LIST, "type", "TYPE,...", FIELD(types),
     "cpu (default), wall, alloc, heap, lock, exception, all; repeatable"},
    {'z', RATE, "hz", "RATE", FIELD(hertz), "samples for each second of CPU time (default: 99)"},
    {'a', STRING, "agent", "PATH", FIELD(agent), "load this agent, not the built-in one"},
    {'s', STRING, "socket", "PATH", FIELD(socket), "the process's diagnostics socket"},
    {'p', STRING, "program", "PATH", FIELD(program), "the program to be run (default: dotnet)"},
    {'v', STRING, "value", "NAME", FIELD(value), "the sample type to use, if there are several"},
    {'n', NUMBER, "top", "COUNT", FIELD(top), "how many methods to print (default: 10)"},
    {'A', FLAG, "all", "", FIELD(all), "also look in every visible process's own directory"},
    {'l', FLAG, "list", "", FIELD(list), "print only addresses, sizes and names"},
    {'c', FLAG, "conflicts", "", FIELD(conflicts), "print only the instructions marked \"!\""},
    {'j', FLAG, "json", "", FIELD(json), "print the results as JSON"},
    {0, STRING, "sort", "self|total", FIELD(query.sort), "the order of methods (default: self)"},
    {0, STRING, "focus", "REGEX", FIELD(query.focus), "keep the stacks with a frame that matches"},
    {0, STRING, "ignore", "REGEX", FIELD(query.ignore),
     "drop the stacks with a frame that matches"},
    {0, LIST, "label", "NAME=VALUE", FIELD(query.labels),
     "keep the samples with this label; repeatable"},
    {0, STRING, "from", "SECONDS", FIELD(query.from),
     "keep the samples from this time after the start"},
    {0, STRING, "to", "SECONDS", FIELD(query.to), "keep the samples before this time"},
    {0, STRING, "callers", "METHOD", FIELD(query.callers), "print a method's callers and callees"},
    {0, STRING, "lines", "METHOD", FIELD(query.lines),
     "print a method's hot lines, with its source"},
    {0, STRING, "by", "LABEL", FIELD(query.by),
     "print totals by a label, or by thread, process or time"},
    {0, LIST, "base", "FILE", FIELD(query.bases), "show what has changed since FILE; repeatable"},
    {0, STRING, "normalize", "HOW", FIELD(query.normalize),
     "scale the base by length (default), total or none"},
    {0, STRING, "symbols", "DIRECTORY", FIELD(query.symbols),
     "name frames from the symbol files there"},
};

enum { SPEC_COUNT = sizeof specs / sizeof *specs };

/* getopt knows an option by its letter, or if it has none, by a number beyond the letters. */
static int code_of(const struct option_spec *spec)
{
    return spec->letter ? spec->letter : UCHAR_MAX + 1 + (int)(spec - specs);
}

static const struct option_spec *spec_of(int code)
{
    const struct option_spec *spec = specs;
    while (code_of(spec) != code)
        spec++;
    return spec;
}

/* Fills in a subcommand's options, and returns how many it has. */
static size_t list_specs(const struct subcommand *subcommand,
                         const struct option_spec *list[SPEC_COUNT])
{
    size_t count = 0;
    for (const char *letter = subcommand->letters; *letter; letter++)
        list[count++] = spec_of(*letter);
    for (size_t i = 0; subcommand->takes_query && i < SPEC_COUNT; i++) {
        if (!specs[i].letter)
            list[count++] = &specs[i];
    }
    return count;
}

void options_print_help(const struct subcommand *subcommand)
{
    const struct option_spec *list[SPEC_COUNT];
    size_t count = list_specs(subcommand, list);
    printf("Usage: jitunwind %s [OPTION...] %s\n%s.\n\nOptions:\n", subcommand->name,
           subcommand->operand_names, subcommand->summary);
    for (size_t i = 0; i < count; i++) {
        const struct option_spec *spec = list[i];
        const char short_form[] = {'-', spec->letter, ',', '\0'};
        printf("  %3s --%s %-*s%s\n", spec->letter ? short_form : "", spec->name,
               HELP_COLUMN - 1 - (int)strlen(spec->name), spec->value_name, spec->help);
    }
    printf("  -h, --%-*sprint this\n\n%s", HELP_COLUMN, "help", subcommand->details);
}

static unsigned positive_number(const char *what, const char *word)
{
    char *end;
    long number = strtol(word, &end, DECIMAL);
    if (*end || number < 1 || number > INT32_MAX) {
        complain("%s must be a whole number above 0, not \"%s\"", what, word);
        exit(EXIT_USAGE);
    }
    return (unsigned)number;
}

static unsigned quantity(const struct option_spec *spec, const char *word)
{
    unsigned number = quantity_read(word, spec->kind == TIME ? IN_SECONDS : IN_HERTZ, INT32_MAX);
    if (!number) {
        complain("%s must be a whole number above 0%s, not \"%s\"", spec->value_name,
                 spec->kind == TIME ? ", or a time such as 5m" : "", word);
        exit(EXIT_USAGE);
    }
    return number;
}

int64_t options_moment(const char *option, const char *word)
{
    char *end;
    double seconds = strtod(word, &end);
    bool is_plain = end != word && (!*end || strcmp(end, "s") == 0);
    if (is_plain && seconds >= 0 && seconds <= INT32_MAX)
        return (int64_t)(seconds * (double)SECOND + 0.5);
    unsigned milliseconds = is_plain ? 0 : quantity_read(word, IN_MILLISECONDS, INT32_MAX);
    if (!milliseconds || !strpbrk(word, "smhdSMHD:")) {
        complain(
            "%s must be seconds from the start, such as 12.5, or a time such as 2m, not \"%s\"",
            option, word);
        exit(EXIT_USAGE);
    }
    return milliseconds * MILLISECOND;
}

pid_t options_process_id(const char *operand)
{
    return (pid_t)positive_number("PID", operand);
}

static _Noreturn void usage_error(const struct subcommand *subcommand, const char *problem,
                                  const char *word)
{
    complain("%s: %s %s; see jitunwind %s --help", subcommand->name, problem, word,
             subcommand->name);
    exit(EXIT_USAGE);
}

static _Noreturn void option_error(const struct subcommand *subcommand, const char *problem,
                                   const struct option_spec *spec)
{
    char name[HELP_COLUMN] = {'-', spec->letter};
    if (!spec->letter)
        (void)snprintf(name, sizeof name, "--%s", spec->name);
    usage_error(subcommand, problem, name);
}

static void store(const struct subcommand *subcommand, const struct option_spec *spec,
                  unsigned times_before, struct options *options)
{
    void *field = (char *)options + spec->field;
    struct option_list *list = field;
    if (spec->kind != FLAG && times_before >= (spec->kind == LIST ? MOST_REPEATS : 1))
        option_error(subcommand, "too many values for option", spec);
    if (!spec->letter && !*optarg)
        option_error(subcommand, "a value must follow", spec);
    if (spec->kind == FLAG)
        *(bool *)field = true;
    else if (spec->kind == STRING)
        *(const char **)field = optarg;
    else if (spec->kind == LIST)
        list->items[list->count++] = optarg;
    else if (spec->kind != NUMBER)
        *(unsigned *)field = quantity(spec, optarg);
    else
        *(unsigned *)field = positive_number(spec->value_name, optarg);
}

static void describe_for_getopt(const struct subcommand *subcommand, struct text *letters,
                                struct option *names)
{
    text_add(letters, subcommand->runs_program ? "+:h" : ":h");
    *names++ = (struct option){"help", no_argument, NULL, 'h'};
    const struct option_spec *list[SPEC_COUNT];
    size_t count = list_specs(subcommand, list);
    for (size_t i = 0; i < count; i++) {
        const struct option_spec *spec = list[i];
        if (spec->letter)
            text_format(letters, "%c%s", spec->letter, spec->kind == FLAG ? "" : ":");
        *names++ = (struct option){spec->name, spec->kind == FLAG ? no_argument : required_argument,
                                   NULL, code_of(spec)};
    }
}

void options_read(const struct subcommand *subcommand, int count, char **arguments,
                  struct options *options)
{
    struct text letters = {0};
    struct option names[SPEC_COUNT + 2] = {0};
    unsigned times[SPEC_COUNT] = {0};
    describe_for_getopt(subcommand, &letters, names);
    *options = (struct options){.top = DEFAULT_TOP};
    int letter;
    while ((letter = getopt_long(count, arguments, text_string(&letters), names, NULL)) != -1) {
        const char short_form[] = {'-', (char)optopt, '\0'};
        if (letter == 'h') {
            options_print_help(subcommand);
            exit(EXIT_SUCCESS);
        }
        if (letter == '?')
            usage_error(subcommand, "unknown option", optopt ? short_form : arguments[optind - 1]);
        if (letter == ':')
            option_error(subcommand, "a value must follow", spec_of(optopt));
        store(subcommand, spec_of(letter), times[spec_of(letter) - specs]++, options);
    }
    text_free(&letters);
    options->has_top = times[spec_of('n') - specs] > 0;
    options->operands = arguments + optind;
    if (count - optind < subcommand->fewest_operands)
        usage_error(subcommand, "it needs", subcommand->operand_names);
    if (count - optind > subcommand->most_operands)
        usage_error(subcommand, "unexpected argument",
                    options->operands[subcommand->most_operands]);
}
