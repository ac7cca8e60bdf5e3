/* Checks that no seccomp filter blocks a system call that the agent needs. A filter cannot be read
 * without privileges, so this tries each call, where the target seems to have the same filters as
 * this process. */
#include "cli/doctor/target.h"

#include "cli/dotnet/process.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECCOMP_FIX "allow it in the container's seccomp profile"

struct call {
    const char *name;
    long number;
    /* If false, the agent works when the call is refused, though not if the filter kills it. */
    bool is_needed;
};

static const struct call calls[] = {
    {"timer_create", SYS_timer_create, true},
    {"timer_settime", SYS_timer_settime, true},
    {"get_robust_list", SYS_get_robust_list, false},
    {"rt_sigtimedwait", SYS_rt_sigtimedwait, false},
    {"process_vm_readv", SYS_process_vm_readv, false},
};

/* Tries a system call in a child process, which the filter may kill. The arguments are invalid, so
 * if the call reaches the kernel it fails and has no effect. Returns the child's status from
 * waitpid; the exit code is the filter's errno, or 0 if the call was allowed. */
static int try_call(long number)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        const struct rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        bool was_reached = syscall(number, INT32_MAX, NULL, 0, NULL, 0, -1) >= 0 ||
                           errno == EINVAL || errno == EFAULT || errno == ESRCH;
        _exit(was_reached ? 0 : errno);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}

static bool shares_our_filters(const struct target *target)
{
    return target->pid &&
           proc_status_number(target->pid, "Seccomp") == proc_status_number(getpid(), "Seccomp") &&
           proc_status_number(target->pid, "Seccomp_filters") ==
               proc_status_number(getpid(), "Seccomp_filters");
}

void check_system_calls(struct target *target)
{
    if (target->is_running && !shares_our_filters(target)) {
        if (target->pid && proc_status_number(target->pid, "Seccomp") == 0)
            report_ok("the process has no seccomp filter");
        else
            report_note(
                "system calls are not checked; for that, run this in the process's container");
        return;
    }
    unsigned before = target->problems;
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        int status = try_call(call->number);
        if (WIFSIGNALED(status))
            report_problem(target, SECCOMP_FIX,
                           "the system call %s is blocked, and kills its caller", call->name);
        else if (WEXITSTATUS(status) && call->is_needed)
            report_problem(target, SECCOMP_FIX, "the system call %s is blocked: %s", call->name,
                           strerror(WEXITSTATUS(status)));
        else if (WEXITSTATUS(status))
            report_note("the system call %s is refused; the agent does without it", call->name);
    }
    if (target->problems == before)
        report_ok("the system calls that the agent needs are allowed here");
}
