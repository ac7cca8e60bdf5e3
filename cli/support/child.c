#include "cli/support/child.h"

#include "base/clock.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHELL_SIGNAL_BASE = 128 };

int child_start(struct child *child, const char *path, char *const *arguments)
{
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGPIPE, SIGWINCH, SIGCHLD};
    sigset_t original;
    posix_spawnattr_t attributes;
    sigemptyset(&child->passed);
    for (size_t i = 0; i < sizeof passed / sizeof *passed; i++)
        sigaddset(&child->passed, passed[i]);
    (void)signal(SIGCHLD, SIG_DFL); /* while SIGCHLD is ignored, waitpid gets no status */
    sigprocmask(SIG_BLOCK, &child->passed, &original);
    child->signals = signalfd(-1, &child->passed, SFD_CLOEXEC);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(&child->pid, path, NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Returns whether to forward a signal. A terminal signals its whole foreground process group, so
 * the child has already got a signal that came from the kernel. The exception is SIGHUP, which goes
 * only to the session leader. */
static bool is_for_child(const siginfo_t *signal)
{
    if (signal->si_signo == SIGCHLD || signal->si_signo == SIGPIPE)
        return false;
    return signal->si_code != SI_KERNEL || (signal->si_signo == SIGHUP && getsid(0) == getpid());
}

bool child_wait(struct child *child, int64_t nanoseconds)
{
    const struct timespec wait = timespec_of(nanoseconds);
    siginfo_t signal;
    if (sigtimedwait(&child->passed, &signal, &wait) > 0 && is_for_child(&signal))
        kill(child->pid, signal.si_signo);
    /* This process also adopts orphans, and has to reap them too. */
    for (int status, ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == child->pid) {
            child->status = status;
            return true;
        }
    }
    return false;
}

bool child_has_failed(const struct child *child)
{
    int number = WIFEXITED(child->status) ? WEXITSTATUS(child->status) - SHELL_SIGNAL_BASE
                                          : WTERMSIG(child->status);
    return child->status != 0 && number != SIGINT && number != SIGTERM;
}

int child_pass_on_status(const struct child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    int number = WTERMSIG(child->status);
    const struct rlimit no_core = {0, 0};
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &no_core);
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number); /* a container's init process survives this */
    return SHELL_SIGNAL_BASE + number;
}
