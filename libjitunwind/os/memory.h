/* Reads memory that may not be mapped, without ever faulting. The kernel does the copying, with
 * process_vm_readv. Where a sandbox refuses that call, each page is probed and then read
 * directly. */
#pragma once

#include "os/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The smallest page size of either architecture. No code depends on the real page size. */
enum { MEMORY_PAGE = 4096 };

/* Copies all of the bytes, or returns false. It never faults, but it makes system calls. */
bool memory_read_checked(uint64_t address, void *buffer, size_t size);

/* Probes a page with one cheap system call. Another thread may unmap it at any time afterwards. */
bool memory_page_is_readable(uint64_t page);

static inline const void *memory_at(uint64_t address)
{
    return (const void *)(uintptr_t)address;
}

/* Reads a word that is known to be readable. Sanitizers are off, because the word may lie in a red
 * zone that they put in another function's frame. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
memory_word(uint64_t address)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;
    return *(const unaligned_word *)memory_at(address);
}
