#include "sampling/blocked.h"

#include "clr/host.h"
#include "sampling/leaf.h"
#include "sampling/threads.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, LONGEST_LINE = 256 };

/* The thread may end at any moment, so its stack is only ever copied by the kernel. */
static struct {
    uint64_t address;
    uint8_t bytes[PAGE];
} page;

static bool copy_page(uint64_t address)
{
    const struct iovec ours = {page.bytes, PAGE};
    const struct iovec theirs = {(void *)(uintptr_t)address, PAGE};
    long copied = syscall(SYS_process_vm_readv, getpid(), &ours, 1, &theirs, 1, 0);
    if (copied < 0 && errno != EFAULT) {
        int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
        if (memory >= 0) {
            copied = pread(memory, page.bytes, PAGE, (off_t)address);
            close(memory);
        }
    }
    page.address = copied == PAGE ? address : 0;
    return copied == PAGE;
}

static int read_word(void *unused, uint64_t address, uint64_t *value)
{
    uint64_t start = address - address % PAGE;
    (void)unused;
    if (!start || address % sizeof *value != 0 || (start != page.address && !copy_page(start)))
        return -EFAULT;
    memcpy(value, page.bytes + address % PAGE, sizeof *value);
    return 0;
}

/* The kernel gives no frame pointer or link register. A page fault may come in any function, and a
 * search for the callers of each would cost too much. */
static void walk(struct sample *sample, uint64_t sp, uint64_t pc, bool is_in_call)
{
    unsigned stack_pointer = CLR_IS_ARM64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP;
    struct jitunwind_registers registers = {.pc = pc, .known = UINT64_C(1) << stack_pointer};
    struct jitunwind_walk_options options = {
        .registers = &registers, .read = read_word, .flags = JITUNWIND_WALK_GUESS_FP};
    registers.value[stack_pointer] = sp;
    page.address = 0;
    sample_walk(sample, &options);
    if (CLR_IS_ARM64 && is_in_call && sample->depth == 1 &&
        sample->end == JITUNWIND_END_UNKNOWN_REGISTER &&
        leaf_guess_return(&options, &registers.value[JITUNWIND_ARM64_LR])) {
        registers.known |= UINT64_C(1) << JITUNWIND_ARM64_LR;
        sample_walk(sample, &options);
    }
}

static enum thread_state state_in(long call)
{
    if (call < 0)
        return THREAD_STALLED;
    return call == SYS_futex || call == SYS_nanosleep || call == SYS_clock_nanosleep ||
                   call == SYS_rt_sigtimedwait || call == SYS_rt_sigsuspend
               ? THREAD_WAITING
               : THREAD_IN_IO;
}

/* The line is "running", or a call's number and perhaps its arguments, then SP and PC. */
enum thread_state blocked_sample(pid_t thread, struct sample *sample)
{
    char line[LONGEST_LINE];
    if (!threads_read(thread, "syscall", line, sizeof line))
        return THREAD_UNKNOWN;
    char *at;
    uint64_t sp = 0;
    uint64_t pc = 0;
    long call = strtol(line, &at, 0);
    while (at[0] == ' ' && at[1] == '0') {
        sp = pc;
        pc = strtoull(at, &at, 0);
    }
    if (!sp)
        return THREAD_RUNNING;
    walk(sample, sp, pc, call >= 0);
    context_copy_blocked(thread, &sample->context);
    sample->thread_name[0] = '\0';
    if (sample_first_managed(sample) == sample->depth &&
        threads_read(thread, "comm", line, sizeof sample->thread_name))
        memcpy(sample->thread_name, line, sizeof sample->thread_name);
    return state_in(call);
}
