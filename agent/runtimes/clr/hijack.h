/* Undoing CoreCLR's hijacks. To stop a thread for a garbage collection, the runtime replaces one of
 * its return addresses with that of a trampoline, and keeps the real one in its Thread object. A
 * hook puts the real one back for every walk in the process. */
#pragma once

#include "agent/runtimes/clr/com.h"

#include <jitunwind.h>
#include <pthread.h>
#include <sys/types.h>

struct adopted_thread {
    _Atomic clr_id thread; /* 0 once it has ended */
    pid_t id;
};

struct hijacks {
    pthread_key_t thread_key; /* its value is the calling thread's Thread */
    bool has_key;
    /* Relaxed: each is only the best guess so far, and means the same without the other. */
    _Atomic size_t known_layout;
    _Atomic uint64_t trampoline;
    struct adopted_thread *adopted;
    _Atomic size_t adopted_count; /* it is set after the list */
};

/* Installs the library's repair hook, which keeps the pointer for good. */
void hijack_start(struct hijacks *hijacks);
/* Repairs a return address if it is hijacked, given the first 64 words of the walked thread's
 * Thread object. Returns whether it did. It is signal-safe. */
bool hijack_repair(struct hijacks *hijacks, const uint64_t *thread,
                   struct jitunwind_return *address);
/* Takes over a list of the threads that started before an attach. It is called once. */
void hijack_adopt(struct hijacks *hijacks, struct adopted_thread *threads, size_t count);
/* Call this on the thread itself. */
void hijack_thread_started(struct hijacks *hijacks, clr_id thread);
void hijack_thread_ended(struct hijacks *hijacks, clr_id thread);
