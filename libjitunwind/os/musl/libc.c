#include "libc.h"

pthread_key_t libc_thread_key;
bool libc_has_thread_key;
