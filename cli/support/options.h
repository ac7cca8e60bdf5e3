/* The subcommands, each in a file of its name, and the options that they choose from. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum { EXIT_USAGE = 2, MOST_REPEATS = 16 };

/* Of an option that may be given several times. */
struct option_list {
    size_t count;
    const char *items[MOST_REPEATS];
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
    bool has_top;               /* it was given */
    bool all;                   /* -A */
    bool list;                  /* -l */
    bool conflicts;             /* -c */
    bool json;                  /* -j */
    char **operands;            /* ends with NULL */
};

struct subcommand {
    const char *name;
    const char *operand_names;
    const char *summary;
    const char *details; /* ends with examples */
    const char *letters; /* of its options */
    int fewest_operands;
    int most_operands;
    bool runs_program;                         /* so options end at the first operand */
    int (*run)(const struct options *options); /* returns the exit status */
};

/* Exits after --help, or after saying what is wrong. */
void options_read(const struct subcommand *subcommand, int count, char **arguments,
                  struct options *options);
void options_print_help(const struct subcommand *subcommand);
/* Exits likewise. */
pid_t options_process_id(const char *operand);
