/* A profile of each type over one stretch of time, within a limit on memory. */
#pragma once

#include "profile/model/profile.h"

struct window_options {
    unsigned kinds; /* the types of profile that are taken, as KIND_BIT makes them */
    unsigned hertz;
    unsigned wall_hertz;
    size_t most_bytes;
    struct text labels; /* borrowed; every sample's labels start with these */
};

struct window {
    struct window_options options;
    struct catalog catalog;
    struct profile profiles[PROFILE_KINDS];
    struct text span_names; /* a list, as of labels, of span ids and their final names */
};

/* The window points into itself, so it must not be moved afterwards. */
void window_start(struct window *window, struct window_options options);
bool window_is_full(const struct window *window);
/* If there is no room for the stack, or its depth is 0, its values go to a frame that says why. */
void window_add(struct window *window, enum profile_kind kind, const struct stack *stack);
/* Adds a stack that is only the frame [incomplete: reason]. That is never refused. */
void window_add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values);

/* Makes the profiles start now. */
void window_restart(struct window *window);
/* Sets the profiles' durations. */
void window_close(struct window *window);
/* Adds the stacks of a profile that has another catalog. Unless it is NULL, `edit` gets each first.
 */
void window_add_profile(struct window *window, enum profile_kind kind,
                        const struct profile *profile, stack_editor *edit, void *argument);
/* Adds a later window to this one. Its live heap replaces this one's. */
void window_merge(struct window *window, const struct window *later);
/* Empties the profiles, to start where they ended. The catalog stays. */
void window_advance(struct window *window);
void window_free(struct window *window);
