/* The contestant that calls unpatched libunwind's unw_backtrace. */
#include "libunwind_walks.h"

const struct unwinder unwinder = {"stock unw_backtrace", NULL, walk_by_backtrace, NULL, true};
