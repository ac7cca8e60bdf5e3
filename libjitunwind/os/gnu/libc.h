/* What differs between C libraries: glibc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LIBC_UNLOADS_LIBRARIES = 1, LIBC_HAS_FIND_OBJECT = 1 };

/* A word for each thread, which starts as zero. glibc keeps spare static TLS for libraries that
 * are loaded late, so an initial-exec variable is never allocated on first use. */
extern _Thread_local uint64_t libc_thread_storage __attribute__((tls_model("initial-exec")));

static inline uint64_t libc_thread_word(void)
{
    return libc_thread_storage;
}

static inline void libc_set_thread_word(uint64_t value)
{
    libc_thread_storage = value;
}

/* At load. Not signal-safe. */
static inline void libc_start(void)
{
}
