/* Prints what a profile has about one method: its callers and callees, or its lines. */
#pragma once

#include "cli/report/table.h"

/* Returns false, after saying why, if it has nothing to print. */
typedef bool method_printer(const struct view *view, uint32_t method);

method_printer method_print_callers;
method_printer method_print_lines;

/* Prints a section for each of the methods that fit a typed name best, the hottest first. Returns
 * false, after saying why, if there is none or none could be printed. */
bool method_print_each(const struct view *view, const char *typed, method_printer *print);
