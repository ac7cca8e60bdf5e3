/* A profile of each type over one stretch of time, within a limit on memory. For the worker alone.
 */
#pragma once

#include "profile/profile.h"
#include "profile/stacks.h"
#include "settings.h"

struct window {
    const struct settings *settings;
    struct catalog catalog;
    struct profile profiles[PROFILE_KINDS];
    uint64_t walks;
};

/* It must not move afterwards. */
void window_start(struct window *window, const struct settings *settings);
/* Returns the depth, which is 0 if there is no room for a name. A stack that is too deep is
 * counted as stands_for samples. */
size_t window_name(struct window *window, const struct sample *sample, uint64_t stands_for,
                   uint32_t locations[DEEPEST_NAMED]);
/* If there is no room for the stack, or its depth is 0, its values go to a frame that says why. */
void window_add(struct window *window, enum profile_kind kind, const struct stack *stack);
/* A stack of one frame, which is never refused. A location of 0 adds nothing. */
void window_add_frame(struct window *window, enum profile_kind kind, uint32_t location,
                      const double *values);
void window_add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values);

/* Sets the profiles' durations. */
void window_close(struct window *window);
/* Adds a later window to this one. Its live heap replaces this one's. */
void window_merge(struct window *window, const struct window *later);
/* Empties the profiles, to start where they ended. The catalog stays. */
void window_advance(struct window *window);
void window_free(struct window *window);
