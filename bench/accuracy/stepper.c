/* Single-steps one thread from a SIGTRAP handler in its own process. See stepper.h.
 *
 * Each SIGTRAP lets the client observe the thread's context, and then runs one more instruction
 * (see one_instruction.h), which traps again. To step the program's own signal handlers too, the
 * stepper wraps them. It also emulates the system calls that would block SIGTRAP or replace the
 * wrappers. A watchdog timer interrupts a client that hangs. */
#include "stepper.h"

#include "one_instruction.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LAST_SIGNAL = 64, PATIENCE_SECONDS = 5, OWN_STACK_SIZE = 4 << 20 };
enum { SYS_CLONE3 = 435 }; /* older headers lack it */

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGABRT))

/* The kernel's struct sigaction. Using the system call directly also works for the signals that the
 * C library reserves for itself. */
struct kernel_action {
    void *handler;
    uint64_t flags;
    void *restorer;
    uint64_t mask;
};

/* While a thread is being stepped, stepper_wrapper replaces every signal handler. On the stepped
 * thread it jumps to stepper_entry. On other threads it jumps to the original handler, which is in
 * stepper_handlers. */
extern char stepper_wrapper[], stepper_announce[], stepper_handler_trap[], stepper_resume_trap[];
pid_t stepper_thread;
void *stepper_entry;
void *stepper_handlers[LAST_SIGNAL + 1];

static const struct stepper_client *client;
static struct kernel_action originals[LAST_SIGNAL + 1];
static struct kernel_action trap_action;
static uintptr_t resume_at;
static int watchdog;

static long set_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    return syscall(SYS_rt_sigaction, number, action, old, sizeof action->mask) ? -errno : 0;
}

static void die_of(int number)
{
    set_action(number, &(struct kernel_action){0}, NULL);
    syscall(SYS_tkill, syscall(SYS_gettid), number);
}

/* Faults are wrapped even if they have no handler, since a contestant may cause one. */
static void wrap(int number)
{
    struct kernel_action action;
    if (number == SIGTRAP || set_action(number, NULL, &action) != 0)
        return;
    originals[number] = action;
    stepper_handlers[number] = action.handler;
    if (action.handler == (void *)SIG_DFL && SIGNAL_BIT(number) & FAULTS) {
        action = trap_action;
        stepper_handlers[number] = (void *)die_of;
    } else if (action.handler == (void *)SIG_DFL || action.handler == (void *)SIG_IGN) {
        return;
    }
    action.handler = stepper_wrapper;
    set_action(number, &action, NULL);
}

static void unwrap(int number)
{
    struct kernel_action action;
    if (set_action(number, NULL, &action) == 0 && action.handler == stepper_wrapper)
        set_action(number, &originals[number], NULL);
}

static void start(ucontext_t *context)
{
    static char own_stack[OWN_STACK_SIZE];
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGSEGV};
    event.sigev_notify_thread_id = stepper_thread = (pid_t)syscall(SYS_gettid);
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &watchdog) != 0)
        abort();
    if (client->needs_own_stack) { /* the return from this handler installs it */
        context->uc_stack = (stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack};
        sigaltstack(&context->uc_stack, NULL);
    }
    for (int number = 1; number <= LAST_SIGNAL; number++)
        wrap(number);
}

static void stop(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        unwrap(number);
    syscall(SYS_timer_delete, watchdog);
    stepper_thread = 0;
    client->on_stop();
}

/* Arms the watchdog, or disarms it if seconds is 0. Returns whether it had expired or was
 * disarmed. */
static bool set_watchdog(int seconds)
{
    struct itimerspec old = {0};
    syscall(SYS_timer_settime, watchdog, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, &old);
    return !old.it_value.tv_sec && !old.it_value.tv_nsec;
}

static void on_fault(void)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){~FAULTS}, NULL, sizeof(uint64_t));
    client->on_fault(set_watchdog(PATIENCE_SECONDS));
}

static bool observe(ucontext_t *context, const ucontext_t *interrupted)
{
    stepper_entry = (void *)on_fault;
    set_watchdog(PATIENCE_SECONDS);
    bool goes_on = client->observe(context, interrupted);
    set_watchdog(0);
    stepper_entry = stepper_announce;
    return goes_on;
}

/* Emulates sigprocmask on a context, but never blocks SIGTRAP, because a trap while it is blocked
 * would end the process. */
static void change_mask(ucontext_t *context, int how, const uint64_t *wanted, uint64_t *old)
{
    uint64_t before;
    memcpy(&before, &context->uc_sigmask, sizeof before);
    uint64_t after = !wanted              ? before
                     : how == SIG_BLOCK   ? before | *wanted
                     : how == SIG_UNBLOCK ? before & ~*wanted
                                          : *wanted;
    after &= ~SIGNAL_BIT(SIGTRAP);
    memcpy(&context->uc_sigmask, &after, sizeof after);
    if (old)
        *old = before;
}

static long change_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    if (number < 1 || number > LAST_SIGNAL)
        return -EINVAL;
    unwrap(number);
    long result = set_action(number, number == SIGTRAP ? NULL : action, old);
    wrap(number);
    return result;
}

/* Redirects the context that a signal handler is about to restore, so that it traps first and
 * stepping continues from there. */
static void catch_return_from_handler(ucontext_t *restored)
{
    resume_at = (uintptr_t)CONTEXT_PC(restored);
    set_pc(restored, (uintptr_t)stepper_resume_trap);
    change_mask(restored, SIG_BLOCK, NULL, NULL);
}

enum progress { HAS_RUN, WILL_RUN, ENDS_STEPPING };

/* Runs a system call. Those that would break stepping are emulated instead. */
static enum progress make_system_call(ucontext_t *context, struct system_call call)
{
    const uintptr_t *arguments = call.arguments;
    long result = 0;
    if (call.number == SYS_exit || call.number == SYS_exit_group || call.number == SYS_execve)
        return ENDS_STEPPING;
    if (call.number == SYS_rt_sigreturn)
        catch_return_from_handler(context_at_sigreturn(context));
    if (call.number == SYS_rt_sigprocmask && arguments[0] <= SIG_SETMASK)
        change_mask(context, (int)arguments[0], (void *)arguments[1], (void *)arguments[2]);
    else if (call.number == SYS_rt_sigaction)
        result = change_action((int)arguments[0], (void *)arguments[1], (void *)arguments[2]);
    else if (call.number == SYS_sigaltstack && client->needs_own_stack)
        result = sigaltstack(NULL, (void *)arguments[1]);
    else if (call.number == SYS_CLONE3) /* unlike clone, it can clear handlers */
        result = -ENOSYS;
    else
        return instruction_run(context) ? HAS_RUN : WILL_RUN;
    instruction_skip_system_call(context, result);
    return HAS_RUN;
}

static enum progress run_instruction(ucontext_t *context)
{
    struct system_call call;
    if (instruction_is_system_call(context, &call))
        return make_system_call(context, call);
    return instruction_run(context) ? HAS_RUN : WILL_RUN;
}

static void put_back(ucontext_t *context)
{
    uintptr_t pc = (uintptr_t)CONTEXT_PC(context);
    if (pc - (uintptr_t)stepper_resume_trap <= TRAP_ADVANCE)
        set_pc(context, resume_at);
    instruction_put_back(context);
}

static void on_trap(int number, siginfo_t *info, void *argument)
{
    int saved_errno = errno;
    ucontext_t *context = argument;
    ucontext_t *interrupted = NULL;
    enum progress progress = HAS_RUN;
    (void)number;
    if (!stepper_thread && info->si_code == SI_TKILL)
        start(context);
    if ((uintptr_t)CONTEXT_PC(context) == (uintptr_t)stepper_handler_trap + TRAP_ADVANCE) {
        void *handler = stepper_handlers[first_argument(context)];
        interrupted = interrupted_context(context);
        put_back(interrupted);
        set_pc(context, (uintptr_t)handler);
        progress = handler == (void *)die_of ? ENDS_STEPPING : HAS_RUN;
    }
    put_back(context);
    /* A new thread or process starts with a trap that was meant for its parent. */
    if (stepper_thread != syscall(SYS_gettid))
        progress = WILL_RUN;
    for (; progress == HAS_RUN; interrupted = NULL)
        progress = observe(context, interrupted) ? run_instruction(context) : ENDS_STEPPING;
    if (progress == ENDS_STEPPING)
        stop();
    errno = saved_errno;
}

void stepper_install(const struct stepper_client *given)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART};
    client = given;
    action.sa_flags |= client->needs_own_stack ? SA_ONSTACK : 0;
    sigaction(SIGTRAP, &action, NULL);
    set_action(SIGTRAP, NULL, &trap_action);
    trap_action.mask = ~FAULTS;
    set_action(SIGTRAP, &trap_action, NULL);
    trap_action.mask = 0;
}

void stepper_step_this_thread(void)
{
    syscall(SYS_tkill, syscall(SYS_gettid), SIGTRAP);
}
