/* The instruction set that this code is compiled for, as a constant that plain C can test. */
#pragma once

#ifdef __aarch64__
enum { HOST_IS_ARM64 = 1 };
#else
enum { HOST_IS_ARM64 = 0 };
#endif
