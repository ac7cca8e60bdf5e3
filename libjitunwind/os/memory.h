/* Reading memory that may not be there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The smallest page of either architecture. Nothing here depends on the real size. */
enum { MEMORY_PAGE = 4096 };

/* Copies all of the bytes or fails, and never faults. It makes system calls. */
bool memory_read_checked(uint64_t address, void *buffer, size_t size);

static inline const void *memory_at(uint64_t address)
{
    return (const void *)(uintptr_t)address;
}

/* For an address known to be readable. It may lie in another function's sanitizer red zone. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
memory_word(uint64_t address)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;
    return *(const unaligned_word *)memory_at(address);
}
