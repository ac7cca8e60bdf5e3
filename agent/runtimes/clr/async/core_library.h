/* The parts of System.Private.CoreLib that a signal handler must know in advance: the code of the
 * dispatchers, and the class Task. */
#pragma once

#include "agent/runtimes/clr/com.h"

#include <stdatomic.h>

enum { DISPATCHERS = 2, MOST_DISPATCHER_VERSIONS = 16 };

/* Any thread may fill these in, since all would find the same. They are 0 until they are found. */
struct core_library {
    _Atomic clr_id module;
    _Atomic uint32_t dispatcher_tokens[DISPATCHERS];
    _Atomic uint32_t task_method_token;
    _Atomic uint64_t dispatcher_code[MOST_DISPATCHER_VERSIONS]; /* a size above an address */
    _Atomic uint8_t continuation; /* the offset of Task's field, in words */
    _Atomic clr_id task;          /* it is set last, and only if its layout is as we expect */
};

/* Looks for what has been loaded or compiled since the last call. */
void core_library_search(struct clr *clr);
/* This is signal-safe. */
bool core_library_is_dispatcher(const struct core_library *core, uint64_t address);
