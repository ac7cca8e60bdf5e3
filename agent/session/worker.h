/* From the queue of samples to a window's profiles. For the worker alone. */
#pragma once

#include "profile/model/window.h"

void collect_samples(struct window *window);
/* Adds all that is outstanding, and closes the window. It is the last if the process may end now.
 */
void collect_rest(struct window *window, bool is_last);
/* With a window that is empty. Names are kept from one period to the next, until most are idle or
 * they take too much memory. */
void collect_end_period(struct window *window);
/* Frees it, and all that refers to it. */
void collect_stop(struct window *window);
