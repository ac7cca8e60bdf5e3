/* What differs between C libraries: musl. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A _dl_find_object in a musl process is a compatibility shim that takes the loader's lock. */
enum { LIBC_UNLOADS_LIBRARIES = 0, LIBC_HAS_FIND_OBJECT = 0 };

/* A word for each thread, which starts as zero. musl refuses initial-exec TLS in a library that is
 * loaded late, but its thread-specific data is a plain array made with the thread. */
extern pthread_key_t libc_thread_key;
extern bool libc_has_thread_key;

static inline uint64_t libc_thread_word(void)
{
    return libc_has_thread_key ? (uintptr_t)pthread_getspecific(libc_thread_key) : 0;
}

static inline void libc_set_thread_word(uint64_t value)
{
    if (libc_has_thread_key)
        (void)pthread_setspecific(libc_thread_key, (void *)(uintptr_t)value);
}

/* At load. Not signal-safe. */
static inline void libc_start(void)
{
    libc_has_thread_key = pthread_key_create(&libc_thread_key, NULL) == 0;
}
