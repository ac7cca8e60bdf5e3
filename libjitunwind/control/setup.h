#pragma once

/* Does, once, everything that a walk could not do for itself in a signal handler. */
void setup_process(void);
