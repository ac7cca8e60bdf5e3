/* Puts a frame in a named stack that says what the runtime's own code is doing. */
#pragma once

#include "agent/session/session.h"

/* This is `mark_work` of `struct runtime`. */
size_t marks_add(struct session *session, const struct sample *sample, uint32_t *locations,
                 size_t depth);
