/* Keeps large tables out of transparent huge pages. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* For a static table of which little may ever be used. In a huge page, its first byte would cost
 * 2 MiB, or more where pages are larger. The call fails harmlessly on a kernel that has none. */
static inline void huge_pages_avoid(const void *table, size_t size)
{
    uintptr_t start = (uintptr_t)table & -getauxval(AT_PAGESZ);
    (void)madvise((void *)start, (uintptr_t)table + size - start, MADV_NOHUGEPAGE);
}
