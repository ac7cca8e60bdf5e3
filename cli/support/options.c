#include "cli/support/options.h"

#include "base/text.h"
#include "cli/support/terminal.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 10, DECIMAL = 10, HELP_COLUMN = 20 };

enum kind { FLAG, STRING, NUMBER, LIST };

struct choice {
    char letter;
    enum kind kind;
    const char *name;
    const char *value_name;
    size_t field;
    const char *help;
};

#define FIELD(name) offsetof(struct options, name)

static const struct choice choices[] = {
    {'o', LIST, "output", "FILE", FIELD(outputs),
     "write FILE: .pb.gz, .folded, .speedscope.json or .html; repeatable"},
    {'d', NUMBER, "duration", "SECONDS", FIELD(seconds), "stop profiling after this long"},
    {'t', LIST, "type", "TYPE,...", FIELD(types),
     "cpu (default), wall, alloc, heap, lock, exception, all; repeatable"},
    {'z', NUMBER, "hz", "RATE", FIELD(hertz), "samples for each second of CPU time (default: 99)"},
    {'a', STRING, "agent", "PATH", FIELD(agent), "load this agent, not the built-in one"},
    {'s', STRING, "socket", "PATH", FIELD(socket), "the process's diagnostics socket"},
    {'p', STRING, "program", "PATH", FIELD(program), "the program to be run (default: dotnet)"},
    {'v', STRING, "value", "NAME", FIELD(value), "the sample type to use, if there are several"},
    {'n', NUMBER, "top", "COUNT", FIELD(top), "how many methods to print (default: 10)"},
    {'A', FLAG, "all", "", FIELD(all), "also look in every visible process's own folder"},
    {'l', FLAG, "list", "", FIELD(list), "print only addresses, sizes and names"},
    {'c', FLAG, "conflicts", "", FIELD(conflicts), "print only the instructions marked \"!\""},
    {'j', FLAG, "json", "", FIELD(json), "print the results as JSON"},
};

enum { CHOICE_COUNT = sizeof choices / sizeof *choices };

static const struct choice *choice_of(int letter)
{
    const struct choice *choice = choices;
    while (choice->letter != letter)
        choice++;
    return choice;
}

void options_print_help(const struct subcommand *subcommand)
{
    printf("Usage: jitunwind %s [OPTION...] %s\n%s.\n\nOptions:\n", subcommand->name,
           subcommand->operand_names, subcommand->summary);
    for (const char *letter = subcommand->letters; *letter; letter++) {
        const struct choice *choice = choice_of(*letter);
        printf("  -%c, --%s %-*s%s\n", *letter, choice->name,
               HELP_COLUMN - 1 - (int)strlen(choice->name), choice->value_name, choice->help);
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

pid_t options_process_id(const char *operand)
{
    return (pid_t)positive_number("PID", operand);
}

static _Noreturn void refuse(const struct subcommand *subcommand, const char *fault,
                             const char *word)
{
    complain("%s: %s %s; see jitunwind %s --help", subcommand->name, fault, word, subcommand->name);
    exit(EXIT_USAGE);
}

static void store(const struct subcommand *subcommand, const struct choice *choice,
                  unsigned times_before, struct options *options)
{
    void *field = (char *)options + choice->field;
    struct option_list *list = field;
    if (choice->kind != FLAG && times_before >= (choice->kind == LIST ? MOST_REPEATS : 1))
        refuse(subcommand, "too many values for option", (const char[]){'-', choice->letter, '\0'});
    if (choice->kind == FLAG)
        *(bool *)field = true;
    else if (choice->kind == STRING)
        *(const char **)field = optarg;
    else if (choice->kind == LIST)
        list->items[list->count++] = optarg;
    else
        *(unsigned *)field = positive_number(choice->value_name, optarg);
}

static void describe_for_getopt(const struct subcommand *subcommand, struct text *letters,
                                struct option *names)
{
    text_add(letters, subcommand->runs_program ? "+:h" : ":h");
    *names++ = (struct option){"help", no_argument, NULL, 'h'};
    for (const char *letter = subcommand->letters; *letter; letter++) {
        const struct choice *choice = choice_of(*letter);
        text_format(letters, "%c%s", *letter, choice->kind == FLAG ? "" : ":");
        *names++ = (struct option){
            choice->name, choice->kind == FLAG ? no_argument : required_argument, NULL, *letter};
    }
}

void options_read(const struct subcommand *subcommand, int count, char **arguments,
                  struct options *options)
{
    struct text letters = {0};
    struct option names[CHOICE_COUNT + 2] = {0};
    unsigned times[CHOICE_COUNT] = {0};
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
            refuse(subcommand, "unknown option", optopt ? short_form : arguments[optind - 1]);
        if (letter == ':')
            refuse(subcommand, "a value must follow", short_form);
        store(subcommand, choice_of(letter), times[choice_of(letter) - choices]++, options);
    }
    text_free(&letters);
    options->has_top = times[choice_of('n') - choices] > 0;
    options->operands = arguments + optind;
    if (count - optind < subcommand->fewest_operands)
        refuse(subcommand, "it needs", subcommand->operand_names);
    if (count - optind > subcommand->most_operands)
        refuse(subcommand, "unexpected argument", options->operands[subcommand->most_operands]);
}
