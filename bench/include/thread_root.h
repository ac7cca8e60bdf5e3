/* The frames below a thread's function, known without unwinding. */
#pragma once

#include "instructions.h"

#include <dlfcn.h>
#include <pthread.h>

/* A new thread's stack starts empty, and the C library's first call puts the highest return address
 * on it. The only other is the thread function's own, which is given with its frame. */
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
