#include "base/peek.h"

#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The fallback for where process_vm_readv is missing or refused: writing unreadable memory to a
 * pipe fails without a fault. The pipe is not kept open, since the application may close or reuse
 * any descriptor. */
static bool copy_through_pipe(const char *source, char *buffer, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    bool is_copied = true;
    for (size_t done = 0, part; is_copied && done < size; done += part) {
        part = size - done < PIPE_BUF ? size - done : PIPE_BUF;
        /* This bypasses libc's write, in which a sanitizer would read the bytes itself. */
        is_copied = syscall(SYS_write, ends[1], source + done, part) == (long)part &&
                    read(ends[0], buffer + done, part) == (ssize_t)part;
    }
    close(ends[0]);
    close(ends[1]);
    return is_copied;
}

/* This passes the thread's id, since the kernel finds no memory under the process id once the main
 * thread has ended. */
static long copy_by_call(uint64_t address, void *buffer, size_t size)
{
    const struct iovec ours = {buffer, size};
    const struct iovec theirs = {(void *)(uintptr_t)address, size};
    return syscall(SYS_process_vm_readv, current_thread_id(), &ours, 1, &theirs, 1, 0);
}

bool peek_process(uint64_t address, void *buffer, size_t size)
{
    int saved_errno = errno;
    long copied = copy_by_call(address, buffer, size);
    bool is_copied = copied < 0 && errno != EFAULT
                         ? copy_through_pipe((const char *)(uintptr_t)address, buffer, size)
                         : copied == (long)size;
    errno = saved_errno;
    return is_copied;
}

bool peek_process_at_once(uint64_t address, void *buffer, size_t size)
{
    int saved_errno = errno;
    bool is_copied = copy_by_call(address, buffer, size) == (long)size;
    errno = saved_errno;
    return is_copied;
}

/* rt_sigprocmask reads its set before it rejects an unknown operation, and so changes nothing. */
static bool is_readable(uint64_t address)
{
    enum { UNKNOWN_OPERATION = -1 };
    return address &&
           syscall(SYS_rt_sigprocmask, UNKNOWN_OPERATION, address, NULL, sizeof(uint64_t)) < 0 &&
           errno == EINVAL;
}

bool peek_process_or_probe(uint64_t address, void *buffer, size_t size)
{
    int saved_errno = errno;
    long copied = copy_by_call(address, buffer, size);
    if (copied < 0 && errno == ENOSYS && is_readable(address)) {
        memcpy(buffer, (const void *)(uintptr_t)address, size);
        copied = (long)size;
    }
    errno = saved_errno;
    return copied == (long)size;
}
