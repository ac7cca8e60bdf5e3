/* Defines the key of the per-thread word that libc.h declares. */
#include "libc.h"

pthread_key_t libc_thread_key;
bool libc_has_thread_key;
