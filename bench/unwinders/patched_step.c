/* The contestant that calls the drop-in libunwind's unw_step in a loop. */
#include "libunwind_walks.h"

const struct unwinder unwinder = {"patched unw_step", NULL, walk_by_step, NULL, false};
