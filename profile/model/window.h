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
    struct pauses pauses;   /* every profile points to these */
    /* Set in an agent that sends its windows to the command. Every sample then gets a time. */
    bool keeps_times;
    int64_t clock_offset; /* the Unix time at which the monotonic clock was 0 */
};

/* The window points into itself, so it must not be moved afterwards. */
void window_start(struct window *window, struct window_options options);
bool window_is_full(const struct window *window);
/* If there is no room for the stack, or its depth is 0, its values go to a frame that says why. */
void window_add(struct window *window, enum profile_kind kind, const struct stack *stack);
/* The same, with the time by the monotonic clock at which the sample was taken, or at which the
 * wait that it stands for ended. A time of 0 means now, as for window_add. */
void window_add_at(struct window *window, enum profile_kind kind, const struct stack *stack,
                   int64_t time);
/* The same, for a sample whose interval is already known, whether or not `keeps_times` is set. */
void window_add_during(struct window *window, enum profile_kind kind, const struct stack *stack,
                       struct interval when);
/* Adds a pause for garbage collection, if the window keeps times. Its start and end are by the
 * monotonic clock, and may lie before the window's start. */
void window_add_pause(struct window *window, int64_t start, int64_t end);
/* Adds a stack that is only the frame [incomplete: reason]. That is never refused. */
void window_add_incomplete(struct window *window, enum profile_kind kind, const char *reason,
                           const double *values);

/* Makes the profiles start now. */
void window_restart(struct window *window);
/* Sets the profiles' durations. */
void window_close(struct window *window);
/* Adds the samples of a profile that has another catalog, with their times. Unless it is NULL,
 * `edit` gets each first. */
void window_add_profile(struct window *window, enum profile_kind kind,
                        const struct profile *profile, stack_editor *edit, void *argument);
/* Adds a later window to this one. Its live heap replaces this one's. */
void window_merge(struct window *window, const struct window *later);
/* Empties the profiles, to start where they ended. The catalog stays. */
void window_advance(struct window *window);
void window_free(struct window *window);
