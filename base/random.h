/* Fractions from 0 up to 1. Both are signal-safe, and neither is for secrets. */
#pragma once

#include <stdint.h>

double random_fraction(void);
/* One key always gives the same fraction. */
double random_fraction_for(uint64_t key);
