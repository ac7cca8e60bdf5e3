/* The glibc version of what differs between C libraries. The build puts this directory or musl/ on
 * the include path. */
#pragma once

#include <stdint.h>

enum { LIBC_UNLOADS_LIBRARIES = 1, LIBC_HAS_FIND_OBJECT = 1 };

/* One word for each thread, which starts as zero. glibc reserves spare static TLS for libraries
 * that are loaded late, so an initial-exec variable is never allocated on first use. */
extern _Thread_local uint64_t libc_thread_storage __attribute__((tls_model("initial-exec")));

static inline uint64_t libc_thread_word(void)
{
    return libc_thread_storage;
}

static inline void libc_set_thread_word(uint64_t value)
{
    libc_thread_storage = value;
}

/* Called once, when the library is loaded. Not signal-safe. */
static inline void libc_start(void)
{
}
