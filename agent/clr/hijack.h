/* To stop a thread for a GC, the runtime swaps a return address for a trampoline's, and keeps the
 * real one in its Thread object. This puts it back for every walk in the process. */
#pragma once

#include "clr/com.h"

void hijack_start(void);
/* On the thread itself. */
void hijack_thread_started(clr_id thread);
void hijack_thread_ended(clr_id thread);
