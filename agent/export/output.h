/* The profile's file, written whole or not at all. A path that cannot be written is reported once.
 */
#pragma once

#include "profile/profile.h"
#include "settings.h"

struct output {
    struct text path; /* absolute, since the application may change its folder */
    enum output_format format;
    int reported_error;
};

/* Says now, rather than at exit, if the file could not be written. */
void output_prepare(struct output *output, const struct settings *settings);
void output_write(struct output *output, struct profile *profile);
