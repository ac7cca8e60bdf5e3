#pragma once

/* From 0 up to 1, for sampling. Signal-safe. */
double random_fraction(void);
