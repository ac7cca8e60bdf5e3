/* The JITUNWIND_* environment variables. */
#pragma once

#include "util/text.h"

enum output_format { FORMAT_PPROF, FORMAT_FOLDED };

struct settings {
    struct text output; /* with %p and %t filled in */
    enum output_format format;
    bool profile_cpu;
    bool analysis_only;
    bool is_whole; /* false if memory ran out */
    unsigned hertz;
    unsigned most_methods;
    unsigned most_megabytes; /* of the profile in memory */
};

/* Logs one line for each bad setting, and uses its default. Also sets the log's threshold. */
void settings_read(char *const *environment, struct settings *settings);
