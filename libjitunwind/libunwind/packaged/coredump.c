/* The table of libunwind-coredump.so.0, for programs that were linked against libunwind 1.6. */
#include "libunwind/packaged/accessors.h"

#include <libunwind-coredump.h>

DEFINE_OLD_ACCESSORS(_UCD);
