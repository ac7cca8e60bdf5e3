/* Compiler hints and a hashing constant, for the hot paths of a walk. */
#pragma once

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* Hides from the optimiser where a value came from. It is used where that knowledge would lead the
 * compiler to generate longer code. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

/* 2^64 divided by the golden ratio, which is the multiplier of Fibonacci hashing. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15UL
