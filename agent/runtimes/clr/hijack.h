/* To stop a thread for a GC, the runtime swaps a return address for a trampoline's, and keeps the
 * real one in its Thread object. This puts it back for every walk in the process. */
#pragma once

#include "agent/runtimes/clr/com.h"

#include <jitunwind.h>
#include <stdbool.h>
#include <sys/types.h>

struct adopted_thread {
    _Atomic clr_id thread; /* 0 once it has ended */
    pid_t id;
};

void hijack_start(void);
/* What the hook does, given the first 64 words of the walked thread's Thread. Signal-safe. */
bool hijack_repair(const uint64_t *thread, struct jitunwind_return *address);
/* Once, for the threads that started before an attach. The list is taken over. */
void hijack_adopt(struct adopted_thread *threads, size_t count);
/* On the thread itself. */
void hijack_thread_started(clr_id thread);
void hijack_thread_ended(clr_id thread);
