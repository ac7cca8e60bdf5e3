#pragma once

#include <stdbool.h>

/* Does, once, everything that a walk could not do for itself in a signal handler. */
void setup_process(void);

/* Of the library that holds an address. */
bool setup_keep_loaded(const void *address);
int setup_pin_library(const void *address);
