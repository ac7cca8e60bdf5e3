/* Numbers of the PE format, for images in memory and in files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PE_SIGNATURE = 0x4550, PE32 = 0x10b, PE32_PLUS = 0x20b };
enum { MACHINE_ARM64 = 0xaa64, MACHINE_AMD64 = 0x8664, MACHINE_LINUX_XOR = 0x7b79 };

/* Offsets in the DOS header, and in the CLI header. */
enum { DOS_PE_POINTER = 0x3c };
enum { CLI_METADATA = 8, CLI_MANAGED_NATIVE_HEADER = 64 };

/* Of a RUNTIME_FUNCTION: {begin, unwind data} on ARM64, and {begin, end, unwind data} on x64. */
static inline size_t runtime_function_size(bool is_arm64)
{
    return (is_arm64 ? 2 : 3) * sizeof(uint32_t);
}
