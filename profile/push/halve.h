/* Splitting a request that a server, or a gateway in front of it, finds too large. */
#pragma once

#include "base/text.h"

/* Makes two requests, each with half of the samples. Returns false if there is only one sample, or
 * no memory. */
bool halve_request(const struct text *body, struct text halves[2]);
