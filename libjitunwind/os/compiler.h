/* Hints for the compiler, where every instruction of a walk counts. */
#pragma once

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* Hides where a value came from, where knowing that leads the compiler to longer code. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))
