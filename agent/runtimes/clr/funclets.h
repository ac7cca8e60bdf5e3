/* Telling a funclet, which is a catch, filter or finally block, from the body of its method. */
#pragma once

#include "agent/runtimes/clr/com.h"

/* Returns whether a sampled address, in code that is registered with this cookie, lies in a
 * funclet. Only the worker may call it. */
bool funclets_hold(struct clr *clr, uint64_t address, uint64_t cookie);
