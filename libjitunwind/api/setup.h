/* Sets up the library when it is loaded, and pins other libraries. Not signal-safe. */
#pragma once

#include <stdbool.h>

/* Prepares the decoder, which every copy of the library has for itself. */
void setup_copy(void);
/* Does, once, everything that a walk needs but could not do for itself in a signal handler. */
void setup_process(void);

/* Keeps the library that holds an address from being unloaded. Returns whether it succeeded. */
bool setup_keep_loaded(const void *address);
int setup_pin_library(const void *address);
