/* Parses a subcommand's options and prints its help. There is one table of options, from which each
 * subcommand picks its own by their letters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

enum { EXIT_USAGE = 2, MOST_REPEATS = 16 };

/* The values of an option that may be given several times. */
struct option_list {
    size_t count;
    const char *items[MOST_REPEATS];
};

/* The options of report that ask a question. They have no letters. A string that was not given is
 * NULL. */
struct query_options {
    const char *sort;
    const char *focus;
    const char *ignore;
    const char *callers;
    const char *lines;
    struct option_list labels;
    const char *by;
    const char *from;
    const char *to;
    struct option_list bases;
    const char *normalize;
    const char *symbols;
};

struct options {
    struct option_list outputs; /* -o */
    unsigned seconds;           /* -d; 0 if not given */
    struct option_list types;   /* -t */
    unsigned hertz;             /* -z; 0 if not given */
    const char *agent;          /* -a */
    const char *socket;         /* -s */
    const char *program;        /* -p */
    const char *value;          /* -v */
    unsigned top;               /* -n */
    bool has_top;               /* -n was given */
    bool all;                   /* -A */
    bool list;                  /* -l */
    bool conflicts;             /* -c */
    bool json;                  /* -j */
    struct query_options query;
    char **operands; /* NULL ends the list */
};

struct subcommand {
    const char *name;
    const char *operand_names;
    const char *summary;
    const char *details; /* the end of its help, with examples */
    const char *letters; /* the short names of its options */
    bool takes_query;    /* it also has the options without letters */
    int fewest_operands;
    int most_operands;
    bool runs_program;                         /* options end at the first operand */
    int (*run)(const struct options *options); /* returns the exit status */
};

/* Parses the arguments. It exits the process after --help, or after reporting a usage error. */
void options_read(const struct subcommand *subcommand, int count, char **arguments,
                  struct options *options);
void options_print_help(const struct subcommand *subcommand);
/* Parses a time from 0 up, such as 1.5 or 2m, into nanoseconds. It exits with a usage error if the
 * word is not one. */
int64_t options_moment(const char *option, const char *word);
/* Parses a process id, and exits with a usage error if it is not one. */
pid_t options_process_id(const char *operand);
