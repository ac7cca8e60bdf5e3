/* Compiler hints for the hot paths of a walk, where every instruction counts. */
#pragma once

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* Hides from the optimiser where a value came from. It is used where that knowledge would lead the
 * compiler to generate longer code. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))
