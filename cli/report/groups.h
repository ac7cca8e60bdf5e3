/* Prints a profile's totals for each value of a label, or for each stretch of time. */
#pragma once

#include "cli/report/table.h"

void groups_print_label(const struct view *view, struct label_key key);
/* Prints no more than the view's most rows, in order of time. `offset` is the nanoseconds by which
 * the profile starts after the moment that is called 0. */
void groups_print_times(const struct view *view, int64_t offset);
