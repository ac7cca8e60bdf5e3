/* Usage: deny [--kill] CALL PROGRAM [ARGUMENT...]
 * Runs a program under a seccomp filter that refuses one system call, or kills its caller. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name)                                                                                 \
    {                                                                                              \
#name, SYS_##name                                                                          \
    }

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        unsigned number;
    } calls[] = {CALL(process_vm_readv), CALL(timer_create),    CALL(timer_settime),
                 CALL(get_robust_list),  CALL(rt_sigtimedwait), CALL(prctl)};
    unsigned action = SECCOMP_RET_ERRNO | EPERM;
    if (count > 1 && strcmp(arguments[1], "--kill") == 0) {
        action = SECCOMP_RET_KILL_PROCESS;
        arguments++;
        count--;
    }
    for (size_t i = 0; count > 2 && i < sizeof calls / sizeof *calls; i++) {
        struct sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
        const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
        if (strcmp(arguments[1], calls[i].name) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
            execvp(arguments[2], arguments + 2);
    }
    return EXIT_FAILURE;
}
