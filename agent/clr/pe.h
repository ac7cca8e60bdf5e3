/* Numbers of the PE format, for images in memory and in files. */
#pragma once

enum { PE_SIGNATURE = 0x4550, PE32 = 0x10b, PE32_PLUS = 0x20b };
enum { MACHINE_ARM64 = 0xaa64, MACHINE_AMD64 = 0x8664, MACHINE_LINUX_XOR = 0x7b79 };

/* Offsets in the DOS header, and in the CLI header. */
enum { DOS_PE_POINTER = 0x3c };
enum { CLI_METADATA = 8, CLI_MANAGED_NATIVE_HEADER = 64 };
