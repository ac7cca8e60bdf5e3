/* Detects the architecture and C library that an ELF program or library was built for. */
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

/* These return the words of a build target's name, such as "aarch64" and "gnu", or "unknown". */
const char *architecture_name(enum architecture architecture);
const char *libc_name(enum libc libc);

/* Both parts are unknown if the bytes are not an ELF file. A static program's C library is
 * unknown. */
struct platform platform_of_elf(struct span file);
/* Whether a program runs without the dynamic loader. */
bool elf_is_static(struct span file);
/* Whether a file imports or exports a symbol with this name, or needs such a library. */
bool elf_has_dynamic_name(struct span file, const char *name);
/* Like platform_of_elf, for a path. Both parts are unknown if the file cannot be read. */
struct platform platform_of_file(const char *path);
/* Returns the platform of a program that is about to run here. A script or a static launcher does
 * not reveal what it will start, so this machine's platform fills in whatever is unknown. */
struct platform platform_of_program(const char *path);
/* Returns true unless the two are known to differ. */
bool platforms_agree(struct platform one, struct platform other);
