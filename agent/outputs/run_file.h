/* The file for a whole run, which JITUNWIND_OUTPUT names. It replaces an earlier run's file, unless
 * this run crashes, but never that of a process which is running beside this one. */
#pragma once

#include "agent/settings/settings.h"

struct run_file {
    struct text path;    /* empty for no file */
    int64_t replaceable; /* a file that was last written up to this time may be replaced */
    bool is_own;         /* this process has written it */
};

void run_file_start(struct run_file *file, const struct settings *settings, enum profile_kind kind);
void run_file_write(struct run_file *file, const struct profile *profile, bool has_crashed);
