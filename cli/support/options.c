#include "cli/support/options.h"

#include "agent/settings/quantity.h"
#include "base/text.h"
#include "cli/support/terminal.h"

#include <getopt.h>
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
     "write FILE: .pb.gz, .folded, .speedscope.json or .html; repeatable"},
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
};

enum { SPEC_COUNT = sizeof specs / sizeof *specs };

static const struct option_spec *spec_of(int letter)
{
    const struct option_spec *spec = specs;
    while (spec->letter != letter)
        spec++;
    return spec;
}

void options_print_help(const struct subcommand *subcommand)
{
    printf("Usage: jitunwind %s [OPTION...] %s\n%s.\n\nOptions:\n", subcommand->name,
           subcommand->operand_names, subcommand->summary);
    for (const char *letter = subcommand->letters; *letter; letter++) {
        const struct option_spec *spec = spec_of(*letter);
        printf("  -%c, --%s %-*s%s\n", *letter, spec->name,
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

static void store(const struct subcommand *subcommand, const struct option_spec *spec,
                  unsigned times_before, struct options *options)
{
    void *field = (char *)options + spec->field;
    struct option_list *list = field;
    if (spec->kind != FLAG && times_before >= (spec->kind == LIST ? MOST_REPEATS : 1))
        usage_error(subcommand, "too many values for option",
                    (const char[]){'-', spec->letter, '\0'});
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
    for (const char *letter = subcommand->letters; *letter; letter++) {
        const struct option_spec *spec = spec_of(*letter);
        text_format(letters, "%c%s", *letter, spec->kind == FLAG ? "" : ":");
        *names++ = (struct option){spec->name, spec->kind == FLAG ? no_argument : required_argument,
                                   NULL, *letter};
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
            usage_error(subcommand, "a value must follow", short_form);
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
