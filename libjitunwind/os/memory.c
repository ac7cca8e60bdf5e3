#include "os/memory.h"

#include "host.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { INVALID_HOW = -1, KERNEL_SIGSET_SIZE = 8 };

/* Set once the kernel has refused process_vm_readv. Relaxed: a thread that sees a stale value is
 * only refused once more. */
static atomic_bool copy_refused;

/* rt_sigprocmask reads the signal set before it validates `how`. So with an invalid `how` it
 * changes nothing, and fails with EINVAL if the page is readable and with EFAULT if not. */
bool memory_page_is_readable(uint64_t page)
{
    const uint64_t arguments[6] = {(uint64_t)INVALID_HOW, page, 0, KERNEL_SIGSET_SIZE};
    return host_syscall(SYS_rt_sigprocmask, arguments) == -EINVAL;
}

/* The fallback for process_vm_readv. Unlike that call, it can fault if another thread unmaps the
 * page after the probe. The volatile keeps the loops from becoming a call to memcpy, which
 * sanitizers intercept. */
__attribute__((no_sanitize("address", "thread"))) static bool
probe_and_copy(uint64_t address, uint8_t *buffer, size_t size)
{
    for (uint64_t page = address & -(uint64_t)MEMORY_PAGE; page < address + size;
         page += MEMORY_PAGE) {
        if (!memory_page_is_readable(page))
            return false;
    }
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    const volatile uint8_t *source = memory_at(address);
    size_t done = 0;
    for (; done + sizeof(word) <= size; done += sizeof(word))
        *(word *)(buffer + done) = *(const volatile word *)(source + done);
    for (; done < size; done++)
        buffer[done] = source[done];
    return true;
}

bool memory_read_checked(uint64_t address, void *buffer, size_t size)
{
    if (address < MEMORY_PAGE || address + size < address)
        return false;
    if (!atomic_load_explicit(&copy_refused, memory_order_relaxed)) {
        const struct iovec local = {buffer, size};
        const struct iovec remote = {(void *)(uintptr_t)address, size};
        /* The call names this thread, because the process id no longer refers to any memory once
         * the main thread has exited. */
        uint64_t self = (uint64_t)host_syscall(SYS_gettid, (const uint64_t[6]){0});
        const uint64_t arguments[6] = {self, (uintptr_t)&local, 1, (uintptr_t)&remote, 1};
        long copied = host_syscall(SYS_process_vm_readv, arguments);
        if (copied >= 0 || copied == -EFAULT || copied == -ENOMEM)
            return copied == (long)size;
        atomic_store_explicit(&copy_refused, true, memory_order_relaxed);
    }
    return probe_and_copy(address, buffer, size);
}
