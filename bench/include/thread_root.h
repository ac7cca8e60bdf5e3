/* Finds the C library's frames outside a thread's start function, without unwinding, so that a test
 * knows the true root of a stack. */
#pragma once

#include "instructions.h"

#include <dlfcn.h>
#include <pthread.h>

/* Returns the thread's outermost return address. A new thread's stack starts empty, so that is the
 * highest word on it that points just after a call in the C library. The caller is the thread's
 * start function, and passes its own return address and frame address. */
static inline uintptr_t first_return_address(uintptr_t own_return, const uintptr_t *own_frame)
{
    Dl_info libc;
    Dl_info other;
    dladdr((void *)own_return, &libc);
    const uintptr_t *word = (const uintptr_t *)pthread_self();
    while (--word > own_frame && !(dladdr((void *)*word, &other) &&
                                   other.dli_fbase == libc.dli_fbase && follows_call(*word)))
        continue;
    return *word;
}
