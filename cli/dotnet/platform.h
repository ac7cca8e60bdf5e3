/* The architecture and C library that a program or a library was built for. */
#pragma once

#include "base/span.h"

enum architecture {
    ARCHITECTURE_UNKNOWN,
    ARCHITECTURE_ARM64,
    ARCHITECTURE_X64,
    ARCHITECTURE_OTHER
};
enum libc { LIBC_UNKNOWN, LIBC_GNU, LIBC_MUSL };

struct platform {
    enum architecture architecture;
    enum libc libc;
};

#ifdef __aarch64__
#define OWN_ARCHITECTURE ARCHITECTURE_ARM64
#else
#define OWN_ARCHITECTURE ARCHITECTURE_X64
#endif

/* As in a target's name: "aarch64" and "gnu", or "unknown". */
const char *architecture_name(enum architecture architecture);
const char *libc_name(enum libc libc);

/* Both are unknown if it is not an ELF file. A static program has no known libc. */
struct platform platform_of_elf(struct span file);
/* The same for a path. An unreadable file is unknown. */
struct platform platform_of_file(const char *path);
/* For a program that is about to be run here. A script or a static launcher says nothing of what it
 * will start, so this machine's platform stands in. */
struct platform platform_of_program(const char *path);
/* Whether nothing that is known of the two differs. */
bool platforms_agree(struct platform one, struct platform other);
