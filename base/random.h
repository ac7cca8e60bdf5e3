/* Pseudo-random numbers from 0 up to, but not including, 1. Both functions are signal-safe, and
 * neither is fit for cryptography. */
#pragma once

#include <stdint.h>

double random_fraction(void);
/* The same key always gives the same number. */
double random_fraction_for(uint64_t key);
