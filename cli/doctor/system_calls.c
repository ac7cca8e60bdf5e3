/* A seccomp filter cannot be read without privileges, but its effect on this process can be tried.
 */
#include "cli/doctor/target.h"

#include "cli/dotnet/process.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEND "allow it in the container's seccomp profile"

struct call {
    const char *name;
    long number;
    bool is_needed; /* the agent survives the refusal of the others, but not being killed */
};

static const struct call calls[] = {
    {"timer_create", SYS_timer_create, true},
    {"timer_settime", SYS_timer_settime, true},
    {"get_robust_list", SYS_get_robust_list, false},
    {"rt_sigtimedwait", SYS_rt_sigtimedwait, false},
    {"process_vm_readv", SYS_process_vm_readv, false},
};

/* In a child, which the filter may kill. The arguments are invalid, so a kernel that is reached
 * does nothing but say so. Returns a status of waitpid, whose exit code is a refusal's errno. */
static int try_call(long number)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        const struct rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        bool was_reached = syscall(number, INT32_MAX, NULL, 0, NULL, 0, -1) >= 0 ||
                           errno == EINVAL || errno == EFAULT;
        _exit(was_reached ? 0 : errno);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    return status;
}

static bool shares_our_filters(const struct patient *patient)
{
    return patient->pid &&
           proc_status_number(patient->pid, "Seccomp") == proc_status_number(getpid(), "Seccomp") &&
           proc_status_number(patient->pid, "Seccomp_filters") ==
               proc_status_number(getpid(), "Seccomp_filters");
}

void check_system_calls(struct patient *patient)
{
    if (patient->is_running && !shares_our_filters(patient)) {
        if (patient->pid && proc_status_number(patient->pid, "Seccomp") == 0)
            found_well("the process has no seccomp filter");
        else
            found_note(
                "system calls are not checked; for that, run this in the process's container");
        return;
    }
    unsigned before = patient->problems;
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        int status = try_call(call->number);
        if (WIFSIGNALED(status))
            found_problem(patient, MEND, "the system call %s is blocked, and kills its caller",
                          call->name);
        else if (WEXITSTATUS(status) && call->is_needed)
            found_problem(patient, MEND, "the system call %s is blocked: %s", call->name,
                          strerror(WEXITSTATUS(status)));
        else if (WEXITSTATUS(status))
            found_note("the system call %s is refused; the agent does without it", call->name);
    }
    if (patient->problems == before)
        found_well("the system calls that the agent needs are allowed here");
}
