/* A profile of each type over one stretch of time, within a limit on memory. */
#pragma once

#include "profile/profile.h"
#include "settings.h"

struct window {
    const struct settings *settings;
    struct catalog catalog;
    struct profile profiles[PROFILE_KINDS];
    struct text span_names; /* see spans_apply */
};

/* It must not move afterwards. */
void window_start(struct window *window, const struct settings *settings);
bool window_is_full(const struct window *window);
/* If there is no room for the stack, or its depth is 0, its values go to a frame that says why. */
void window_add(struct window *window, enum profile_kind kind, const struct stack *stack);
/* A stack of one frame, which is never refused. */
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
