/* From the queue of samples to a window's profiles. For the worker alone. */
#pragma once

#include "profile/window.h"

void collect_samples(struct window *window);
/* Adds all that is outstanding, and closes the window. */
void collect_rest(struct window *window, bool is_end);
/* Advances it. Names are kept from one window to the next, until most are idle or they take too
 * much memory. */
void collect_next(struct window *window);
/* Frees it, and all that refers to it. */
void collect_stop(struct window *window);
