#include "libunwind_walks.h"

const struct unwinder unwinder = {"stock unw_backtrace", NULL, walk_by_backtrace, NULL, true};
