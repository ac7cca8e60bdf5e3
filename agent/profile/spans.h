/* The final names of spans. ASP.NET Core's tracers learn the route only when a request ends. */
#pragma once

#include "profile/profile.h"

/* From any thread, for a span whose mark is set. */
void spans_rename(const char *id, const char *name);

/* For the worker, at the end of a period: gives the samples those names, and forgets them. */
void spans_apply(struct profile *profiles, size_t count);
