/* From a profile to requests of Pyroscope's Push API, each within the server's limits. */
#pragma once

#include "settings.h"

/* Hands them to the sender. Each has one pprof, so that none is counted twice after a retry. */
void push_profile(const struct settings *settings, const struct profile *profile);
