/* The instruction set of the runtime that the agent is loaded in. */
#pragma once

#include <jitunwind.h>

#ifdef __aarch64__
enum { CLR_IS_ARM64 = 1 };
#else
enum { CLR_IS_ARM64 = 0 };
#endif

#define CLR_FORMAT (CLR_IS_ARM64 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO)

/* Of a RUNTIME_FUNCTION: {begin, unwind data} on ARM64, and {begin, end, unwind data} on x64. */
static inline size_t runtime_function_size(enum jitunwind_format format)
{
    return (format == JITUNWIND_ARM64_XDATA ? 2 : 3) * sizeof(uint32_t);
}
