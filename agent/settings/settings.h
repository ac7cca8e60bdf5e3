/* The agent's settings, read from the JITUNWIND_* environment variables and from
 * pyroscope-dotnet's. table.c lists them all. */
#pragma once

#include "base/log.h"
#include "profile/formats/formats.h"
#include "profile/model/window.h"
#include "profile/push/http.h"

#define OUR_CLSID "{606450BE-00B2-4AF0-82F2-96F3876D3445}"
#define PYROSCOPE_CLSID "{BD1A650D-AC5D-4896-B64F-D6FA25D6B26A}"

enum { MOST_HERTZ = 10000 };

struct settings {
    bool is_whole; /* false if memory ran out while they were read */
    bool is_enabled;
    bool analysis_only;
    bool shows_types;
    bool shows_async_callers;
    bool shows_async_events;
    bool labels_threads;
    enum log_level log_level;
    unsigned kinds; /* the types of profile to take, as a mask of KIND_BITs */
    unsigned hertz;
    unsigned wall_hertz;
    unsigned period_seconds;
    unsigned duration_seconds; /* 0 means no limit */
    unsigned most_methods;
    unsigned most_megabytes; /* the limit on profiles in memory */
    unsigned directory_megabytes;
    unsigned queue_megabytes;
    struct text output; /* a file name, in which %p and %t are not yet expanded */
    bool has_default_output;
    struct text directory;
    struct text collector; /* the command's socket; if set, profiles go nowhere else */
    struct text symbols;   /* a directory of debug files for native libraries */
    struct text service;
    struct text labels;           /* a label list that labels_add has validated */
    const char *service_variable; /* the environment variable that gave the service's name */
    struct text resource;         /* further labels, which only a server's series have */
    struct server server;
};

/* Reads the settings from an array like `environ`. For each invalid one, it logs a line and uses
 * the default. It also sets log_threshold. */
void settings_read(char *const *environment, struct settings *settings);
/* Sets those that have a value in a list of JITUNWIND_ variables. Returns false if one was invalid.
 */
bool settings_change(char *const *variables, struct settings *settings);
void settings_free(struct settings *settings);

/* Returns whether an output's name has the placeholder with a letter: 'p' or 't'. */
bool settings_output_has(const struct text *output, char letter);
/* Appends the output's name, with the process id for %p and the profile type's name for %t. */
void settings_add_output(const struct text *output, enum profile_kind kind, struct text *path);

/* The result borrows the settings' labels. */
static inline struct window_options settings_window_options(const struct settings *settings)
{
    return (struct window_options){settings->kinds, settings->hertz, settings->wall_hertz,
                                   (size_t)settings->most_megabytes << 20, settings->labels};
}
