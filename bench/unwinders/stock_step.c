/* The contestant that calls unpatched libunwind's unw_step in a loop. */
#include "libunwind_walks.h"

const struct unwinder unwinder = {"stock unw_step", NULL, walk_by_step, NULL, true};
