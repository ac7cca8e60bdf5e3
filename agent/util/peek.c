#include "util/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, INVALID_HOW = -1, KERNEL_SIGSET_SIZE = 8 };

bool peek_process(uint64_t address, void *buffer, size_t size)
{
    int saved_errno = errno;
    bool is_readable = address >= SMALLEST_PAGE && address + size >= address;
    /* The kernel reads the set before it looks at `how`, so the error tells whether it could. */
    for (uint64_t page = address & -(uint64_t)SMALLEST_PAGE; is_readable && page < address + size;
         page += SMALLEST_PAGE)
        is_readable =
            syscall(SYS_rt_sigprocmask, INVALID_HOW, page, NULL, KERNEL_SIGSET_SIZE) < 0 &&
            errno == EINVAL;
    errno = saved_errno;
    if (is_readable)
        memcpy(buffer, (const void *)(uintptr_t)address, size);
    return is_readable;
}
