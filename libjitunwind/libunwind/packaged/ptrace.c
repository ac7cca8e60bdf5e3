/* The table of libunwind-ptrace.so.0, for programs that were linked against libunwind 1.6. */
#include "libunwind/packaged/accessors.h"

#include <libunwind-ptrace.h>

DEFINE_OLD_ACCESSORS(_UPT);
