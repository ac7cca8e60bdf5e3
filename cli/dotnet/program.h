/* Tells from a program's file how it can be profiled. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum program_kind {
    PROGRAM_UNKNOWN, /* a script, or a file that cannot be read */
    PROGRAM_CORECLR, /* a host that starts CoreCLR, or holds it */
    PROGRAM_NATIVE_AOT,
    PROGRAM_NATIVE, /* any other program */
};

struct program {
    enum program_kind kind;
    /* Why the preloaded library cannot profile it, as the words that follow its name; or NULL. */
    const char *obstacle;
    const char *remedy;
};

struct program program_examine(const char *path);
/* Likewise for a running process, which may have loaded CoreCLR whatever its program is. */
struct program program_examine_process(pid_t pid);
bool process_has_coreclr(pid_t pid);
