/* The worker thread's loop: from the queue of samples, through windows, to the outputs. */
#pragma once

#include "agent/session/session.h"

/* Returns once the session has ended and the outputs have had its last window. */
void worker_run(struct session *session);
/* Names the samples that are in the queue, and adds them to the session's window. */
void worker_collect(struct session *session);
