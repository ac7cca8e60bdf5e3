/* Reads the binary CPU profiles of gperftools' libprofiler into the profile model. Such a file has
 * addresses and the process's memory map, but no names, so each frame is called FILE+OFFSET. */
#pragma once

#include "profile/formats/pprof_reader.h"

/* Whether a file starts with this format's header, in little-endian words of 4 or 8 bytes. */
bool gperftools_is_profile(struct span start);

/* On failure, `error` says why. The caller must call saved_free in either case. */
bool gperftools_parse(struct span file, struct saved_profile *saved);
