#include "agent/samplers/wall/blocked.h"

#include "agent/session/thread_list.h"
#include "base/host.h"
#include "base/peek.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_LINE = 256, NEARBY = 1 << 16 };

static bool copy_page(struct blocked_reader *reader, uint64_t address)
{
    reader->page.address = peek_process(address, reader->page.bytes, COPIED_PAGE) ? address : 0;
    return reader->page.address != 0;
}

static int read_word(void *argument, uint64_t address, uint64_t *value)
{
    struct blocked_reader *reader = argument;
    uint64_t start = address - address % COPIED_PAGE;
    if (!start || address % sizeof *value != 0 ||
        (start != reader->page.address && !copy_page(reader, start)))
        return -EFAULT;
    memcpy(value, reader->page.bytes + address % COPIED_PAGE, sizeof *value);
    return 0;
}

/* The kernel gives no frame pointer or link register, so both may have to be guessed. The latter is
 * guessed only in a system call. A page fault may come in any function, and a search for the
 * callers of each would cost too much. */
static void walk(struct blocked_reader *reader, struct sample *sample, uint64_t sp, uint64_t pc,
                 bool is_in_call)
{
    unsigned stack_pointer = HOST_IS_ARM64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP;
    struct jitunwind_registers registers = {.pc = pc, .known = UINT64_C(1) << stack_pointer};
    struct jitunwind_walk_options options = {.registers = &registers,
                                             .read = read_word,
                                             .argument = reader,
                                             .flags = JITUNWIND_WALK_GUESS_FP};
    registers.value[stack_pointer] = sp;
    reader->page.address = 0;
    sample_walk(reader->agent, sample, &options);
    if (HOST_IS_ARM64 && is_in_call && sample->depth == 1 &&
        sample->end == JITUNWIND_END_UNKNOWN_REGISTER &&
        leaf_guess_return(&reader->leaves, &options, &registers.value[JITUNWIND_ARM64_LR])) {
        registers.known |= UINT64_C(1) << JITUNWIND_ARM64_LR;
        sample_walk(reader->agent, sample, &options);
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
    if (!thread_read_file(thread, "syscall", line, sizeof line))
        return false;
    *position = (struct position){.call = strtol(line, &at, 0)};
    while (at[0] == ' ' && at[1] == '0') {
        position->sp = position->pc;
        position->pc = strtoull(at, &at, 0);
    }
    return true;
}

/* Under a user-mode emulator the kernel shows the emulator's registers, even for this thread. */
static bool shows_our_registers(struct blocked_reader *reader)
{
    struct position own;
    if (!reader->has_checked_registers && read_position(current_thread_id(), &own)) {
        reader->shows_our_registers = (uintptr_t)&own - own.sp < NEARBY;
        reader->has_checked_registers = true;
    }
    if (reader->has_checked_registers && !reader->shows_our_registers)
        errno = ENOTSUP;
    return reader->shows_our_registers;
}

bool blocked_sample(struct blocked_reader *reader, pid_t thread, uint64_t *top,
                    enum thread_state *state, struct sample *sample)
{
    struct position position;
    *state = THREAD_UNKNOWN;
    if (!read_position(thread, &position))
        return false;
    if (!position.sp)
        *state = THREAD_RUNNING;
    if (!shows_our_registers(reader))
        return false;
    if (!*top)
        *top = thread == getpid() ? landmarks_top_of_first_thread()
                                  : thread_stacks_descriptor(&reader->stacks, thread);
    if (position.sp) {
        *state = state_in(position.call);
        walk(reader, sample, position.sp, position.pc, position.call >= 0);
        sample->system_call = position.call;
        landmarks_find(&reader->landmarks, sample, *top, position.sp);
    } else {
        sample->removals = code_history_removals(&reader->agent->code);
        sample->async.is_present = false;
        if (!runnable_guess(&reader->runnable, *top, sample))
            return false;
    }
    thread_labels_copy_blocked(&reader->agent->labels, thread, &sample->labels);
    sample->thread = thread;
    sample->thread_name[0] = '\0';
    if (sample_needs_thread_name(reader->agent, sample))
        thread_read_name(thread, sample->thread_name);
    return true;
}
