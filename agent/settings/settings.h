/* The JITUNWIND_* environment variables, and pyroscope-dotnet's. */
#pragma once

#include "base/log.h"
#include "profile/formats/formats.h"
#include "profile/model/window.h"
#include "profile/push/http.h"

#define OUR_CLSID "{606450BE-00B2-4AF0-82F2-96F3876D3445}"
#define PYROSCOPE_CLSID "{BD1A650D-AC5D-4896-B64F-D6FA25D6B26A}"

enum { MOST_HERTZ = 10000 };

struct settings {
    bool is_whole; /* false if memory ran out */
    bool is_enabled;
    bool analysis_only;
    bool shows_types;
    bool labels_threads;
    enum log_level log_level;
    unsigned kinds; /* of profile, as KIND_BIT makes them */
    unsigned hertz;
    unsigned wall_hertz;
    unsigned period_seconds;
    unsigned duration_seconds; /* 0 for no end */
    unsigned most_methods;
    unsigned most_megabytes; /* of profiles in memory */
    unsigned folder_megabytes;
    unsigned queue_megabytes;
    struct text output; /* with its %p and %t */
    struct text folder;
    struct text collector; /* the command's socket; if it is set, profiles go nowhere else */
    struct text service;
    struct text labels; /* cleaned */
    struct server server;
};

/* Logs one line for each bad setting, and uses its default. Also sets the log's threshold. */
void settings_read(char *const *environment, struct settings *settings);
void settings_free(struct settings *settings);

/* Whether the output's name has %p or %t. */
bool settings_output_has(const struct text *output, char letter);
/* Adds the name of the output file for one type of profile. */
void settings_add_output(const struct text *output, enum profile_kind kind, struct text *path);

/* The result borrows the settings' labels. */
static inline struct window_options settings_window_options(const struct settings *settings)
{
    return (struct window_options){settings->kinds, settings->hertz, settings->wall_hertz,
                                   (size_t)settings->most_megabytes << 20, settings->labels};
}
