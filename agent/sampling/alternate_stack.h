/* The runtime handles a fault on an alternate stack that has no room for a second signal frame once
 * the CPU has AVX-512. A sample there would kill the process, so each thread gets a larger one. */
#pragma once

/* Before the first call of the next. */
void alternate_stack_start(void);
/* For the calling thread, until it ends. Does nothing unless alternate_stack_start came first. */
void alternate_stack_enlarge(void);
