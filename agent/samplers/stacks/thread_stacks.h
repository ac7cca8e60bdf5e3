/* Finding another thread's stack from its id. For the worker alone.
 *
 * A thread that the runtime has not announced may have no alternate signal stack yet. The kernel
 * then puts its first signal's frame, of some kilobytes, on the thread's own stack, and kills the
 * process if there is no room. */
#pragma once

#include "base/vector.h"

#include <stdint.h>
#include <sys/types.h>

enum stack_room { STACK_UNKNOWN, STACK_TIGHT, STACK_ROOMY };

/* Start from {0}. */
struct thread_stacks {
    /* Where the C library's thread descriptor keeps each fact. */
    struct descriptor_layout {
        bool is_known;
        size_t id;    /* an offset in bytes */
        size_t link;  /* an offset in words */
        size_t stack; /* an offset in words, of an address and then a size */
        /* musl keeps the stack's top. glibc keeps its bottom and size, which include the guard, and
         * then the guard's size. */
        bool is_from_top;
        uint64_t bias; /* how far into a descriptor its links point */
    } layout;
    struct VECTOR(struct listed_thread) listed;
    bool has_listed;
};

/* Whether a thread's stack has room for a signal. */
enum stack_room thread_stacks_room(struct thread_stacks *stacks, pid_t thread);
/* Returns what pthread_self gives on that thread, or 0 if that is not known. */
uint64_t thread_stacks_descriptor(struct thread_stacks *stacks, pid_t thread);
/* Those calls share one reading of the C library's list of threads. This frees it, so that the next
 * call reads the list again. */
void thread_stacks_invalidate(struct thread_stacks *stacks);
