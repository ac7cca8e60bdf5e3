/* The contestant that calls the drop-in libunwind's unw_backtrace. */
#include "libunwind_walks.h"

const struct unwinder unwinder = {"patched unw_backtrace", NULL, walk_by_backtrace, NULL, false};
