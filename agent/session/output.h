/* A place that profiles go to, as its session sees it. agent/outputs/ has the implementations. */
#pragma once

#include "profile/model/window.h"

/* An implementation puts this first in a struct of its own. Only `destroy` is required. */
struct output {
    struct output *next;
    /* If it needs windows that are shorter than the session's period: their length. */
    int64_t window_nanoseconds;

    /* Sampling is about to begin, and the window is empty. The worker makes the other calls. */
    void (*start)(struct output *output, const struct window *window);
    /* On every turn of the worker, which is at least twice a second. */
    void (*poll)(struct output *output);
    /* While this is true, the window stays open and goes on adding up. */
    bool (*is_busy)(struct output *output);
    /* Once this is true, the session ends. */
    bool (*has_ended)(struct output *output);
    /* Takes a window that has closed. It must not wait for a network. */
    void (*write)(struct output *output, const struct window *window);
    /* The process may end now, so it stores or sends what it holds, with a bounded wait. More
     * windows may follow. */
    void (*flush)(struct output *output, bool has_crashed);
    void (*destroy)(struct output *output);
};
