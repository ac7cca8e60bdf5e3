/* The live-heap sampler. It keeps the allocation samples, each with a weak handle to its object,
 * and adds to each window those whose objects have outlived a garbage collection. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool heap_sampler_add(struct session *session);
