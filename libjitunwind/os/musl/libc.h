/* The musl version of what differs between C libraries. The build puts this directory or gnu/ on
 * the include path. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* musl never unloads a library. If a musl process has _dl_find_object, that is a compatibility shim
 * which takes the loader's lock, so it must not be used. */
enum { LIBC_UNLOADS_LIBRARIES = 0, LIBC_HAS_FIND_OBJECT = 0 };

/* One word for each thread, which starts as zero. musl refuses initial-exec TLS in a library that
 * is loaded late. Its thread-specific data serves instead, since that is a plain array which is
 * allocated with the thread. */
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

/* Called once, when the library is loaded. Not signal-safe. */
static inline void libc_start(void)
{
    libc_has_thread_key = pthread_key_create(&libc_thread_key, NULL) == 0;
}
