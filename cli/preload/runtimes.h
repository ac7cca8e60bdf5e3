/* The table of runtimes whose JIT describes its code only when it is told to. Both the preloaded
 * library and the command have a copy. */
#pragma once

#include "agent/protocol/preload.h"

/* A process that we have made write files leaves an empty file called ROW-PID in this subdirectory
 * of the command's. The command removes that row's files once the process has ended. */
#define CLAIMS "claims"

enum { MOST_PROGRAM_NAMES = 2, MOST_RUNTIME_FILES = 2 };

struct known_runtime {
    const char *name;
    const char *programs[MOST_PROGRAM_NAMES]; /* the file names of its executable */
    /* A program in the same directory that reads the options, and then executes the runtime. */
    const char *launcher;
    /* If a program of that name may refuse the options: a string that it holds if it takes them. */
    const char *proof;
    const char *refusal; /* with this in the command line, every build refuses them */

    /* The options go at the start of this environment variable, or else of the arguments. */
    const char *variable;
    const char *options;
    struct map_request request;

    const char *files[MOST_RUNTIME_FILES]; /* what the options make it write; %d is its id */
    const char *keep_option;               /* the user has asked for those files with this */
    const char *log;                       /* a pattern for a by-product that is to be discarded */
    const char *log_options[2];            /* the user has asked for that with one of these */
};

/* The last row has no name. */
extern const struct known_runtime known_runtimes[];

/* Finds the runtime whose executable or launcher has this file name. Returns NULL if there is none.
 */
const struct known_runtime *known_runtime_of(const char *file_name);
