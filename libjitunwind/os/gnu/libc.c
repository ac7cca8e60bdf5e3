/* Defines the per-thread word that libc.h declares. */
#include "libc.h"

_Thread_local uint64_t libc_thread_storage __attribute__((tls_model("initial-exec")));
