#include "libunwind_walks.h"

const struct unwinder unwinder = {"patched unw_step", NULL, walk_by_step, NULL, false};
