#include "agent/samplers/wall/blocked.h"

#include "agent/samplers/stacks/landmarks.h"
#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/samplers/wall/leaf.h"
#include "agent/samplers/wall/runnable.h"
#include "agent/session/own_threads.h"
#include "agent/session/thread_list.h"
#include "base/host.h"
#include "base/peek.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, LONGEST_LINE = 256, NEARBY = 1 << 16 };

/* The thread may end at any moment, so its stack is only ever copied by the kernel. */
static struct {
    uint64_t address;
    uint8_t bytes[PAGE];
} page;

static bool copy_page(uint64_t address)
{
    page.address = peek_process(address, page.bytes, PAGE) ? address : 0;
    return page.address != 0;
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
    unsigned stack_pointer = HOST_IS_ARM64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP;
    struct jitunwind_registers registers = {.pc = pc, .known = UINT64_C(1) << stack_pointer};
    struct jitunwind_walk_options options = {
        .registers = &registers, .read = read_word, .flags = JITUNWIND_WALK_GUESS_FP};
    registers.value[stack_pointer] = sp;
    page.address = 0;
    sample_walk(sample, &options);
    if (HOST_IS_ARM64 && is_in_call && sample->depth == 1 &&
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

struct position {
    long call;
    uint64_t sp; /* 0 if the thread is running */
    uint64_t pc;
};

/* The line is "running", or a call's number and perhaps its arguments, then SP and PC. */
static bool read_position(pid_t thread, struct position *position)
{
    char line[LONGEST_LINE];
    char *at;
    if (!threads_read(thread, "syscall", line, sizeof line))
        return false;
    *position = (struct position){.call = strtol(line, &at, 0)};
    while (at[0] == ' ' && at[1] == '0') {
        position->sp = position->pc;
        position->pc = strtoull(at, &at, 0);
    }
    return true;
}

/* Under a user-mode emulator the kernel shows the emulator's registers, even for this thread. */
static bool shows_our_registers(void)
{
    static bool is_known;
    static bool shows_ours;
    struct position own;
    if (!is_known && read_position(current_thread_id(), &own)) {
        shows_ours = (uintptr_t)&own - own.sp < NEARBY;
        is_known = true;
    }
    if (is_known && !shows_ours)
        errno = ENOTSUP;
    return shows_ours;
}

bool blocked_sample(pid_t thread, uint64_t *top, enum thread_state *state, struct sample *sample)
{
    struct position position;
    *state = THREAD_UNKNOWN;
    if (!read_position(thread, &position))
        return false;
    if (!position.sp)
        *state = THREAD_RUNNING;
    if (!shows_our_registers())
        return false;
    if (!*top)
        *top =
            thread == getpid() ? landmarks_top_of_first_thread() : stack_room_descriptor_of(thread);
    if (position.sp) {
        *state = state_in(position.call);
        walk(sample, position.sp, position.pc, position.call >= 0);
        sample->system_call = position.call;
        landmarks_find(sample, *top, position.sp);
    } else if (!runnable_guess(*top, sample)) {
        return false;
    }
    context_copy_blocked(thread, &sample->context);
    sample->thread = thread;
    sample->thread_name[0] = '\0';
    if (sample_needs_thread_name(sample))
        threads_read_name(thread, sample->thread_name);
    return true;
}
