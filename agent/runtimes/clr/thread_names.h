/* The names that managed code gives its threads. The kernel keeps only 15 bytes of a name, and the
 * runtime does not pass on the first thread's. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/text.h"

#include <pthread.h>

struct thread_names {
    pthread_mutex_t lock;
    struct named_thread *all; /* only those that the kernel's name does not give in full */
};

/* These three are for the runtime's callbacks. A thread may be named before it starts. */
void thread_names_set(struct clr *clr, clr_id thread, const wchar *name, uint32_t length);
void thread_names_started(struct clr *clr, clr_id thread, pid_t id);
void thread_names_ended(struct clr *clr, clr_id thread);

/* Adds the whole name of a thread that had this name in the kernel a moment ago. */
void thread_names_add(struct clr *clr, struct text *name, pid_t id, const char *kernel_name);
