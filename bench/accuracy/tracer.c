#include "tracer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 20 };
enum state { RUNNING, STEPPING, ENTERING_HANDLER, AWAITING_OWN_SIGNAL, OBSERVING };

static void resume(pid_t thread, bool one_step, int signal_number)
{
    ptrace(one_step ? PTRACE_SINGLESTEP : PTRACE_CONT, thread, NULL, (void *)(long)signal_number);
}

static enum state on_stop(pid_t process, pid_t thread, enum state state, int number)
{
    if (number == SIGTRAP && state == ENTERING_HANDLER) { /* this stop cannot pass a signal on */
        syscall(SYS_tgkill, process, thread, STEP_SIGNAL);
        resume(thread, false, 0);
        return AWAITING_OWN_SIGNAL;
    }
    if (number == SIGTRAP || (number == STEP_SIGNAL && state == AWAITING_OWN_SIGNAL)) {
        resume(thread, false, STEP_SIGNAL);
        return OBSERVING;
    }
    if (number == STEP_SIGNAL) {
        resume(thread, true, 0);
        return STEPPING;
    }
    resume(thread, state == STEPPING, number);
    return state == STEPPING ? ENTERING_HANDLER : state;
}

static void interrupt(int number)
{
    (void)number;
}

static void trace(pid_t process, pid_t thread)
{
    const struct itimerval patience = {{PATIENCE_SECONDS, 0}, {PATIENCE_SECONDS, 0}};
    enum state state = RUNNING;
    bool has_moved = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &patience, NULL);
    for (;;) {
        int status;
        if (waitpid(thread, &status, __WALL) < 0) {
            if (!has_moved && state == OBSERVING)
                syscall(SYS_tgkill, process, thread, SIGSEGV);
            has_moved = false;
        } else if (WIFSTOPPED(status)) {
            state = on_stop(process, thread, state, WSTOPSIG(status));
            has_moved = true;
        } else {
            return;
        }
    }
}

void tracer_attach_to_this_thread(void)
{
    pid_t process = getpid();
    pid_t thread = (pid_t)syscall(SYS_gettid);
    int attached[2];
    char byte = 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(attached) != 0)
        abort();
    if (fork() == 0) {
        if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0 && write(attached[1], &byte, 1) == 1)
            trace(process, thread);
        _exit(EXIT_SUCCESS);
    }
    close(attached[1]);
    if (read(attached[0], &byte, 1) != 1) {
        (void)fputs("cannot single-step: ptrace is not allowed here\n", stderr);
        exit(EXIT_FAILURE);
    }
    close(attached[0]);
}
