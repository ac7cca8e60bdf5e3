/* From a profile to requests of Pyroscope's Push API, each within the server's limits. */
#pragma once

#include "agent/settings/settings.h"

#include <push.pb-c.h>

/* A process that has only inherited its service's name sends under SERVICE/ASSEMBLY. */
void push_start(void);

/* Hands them to the sender. Each has one pprof, so that none is counted twice after a retry. */
void push_profile(const struct settings *settings, const struct profile *profile);

/* Sets body to a request with a new id. */
void push_wrap(Push__LabelPair **labels, size_t count, const struct text *pprof, struct text *body);
