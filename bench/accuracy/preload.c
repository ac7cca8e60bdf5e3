/* A library that single-steps any program into which it is preloaded, starting at main. If
 * BENCH_ON_TRAP is set, it instead steps the first thread that sends itself SIGTRAP, starting
 * there. judge.h lists the other environment variables. */
#include "judge.h"
#include "records.h"
#include "stepper.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef int main_function(int count, char **arguments, char **environment);
typedef int start_function(main_function *main, int count, char **arguments, void *init, void *fini,
                           void *loader_fini, void *stack_end);

static main_function *programs_main;

/* Removes this library, which is the first entry, from LD_PRELOAD, so that child processes are not
 * stepped. */
static void leave_environment(void)
{
    const char *others = strchr(setting("LD_PRELOAD"), ':');
    if (others)
        setenv("LD_PRELOAD", others + 1, true);
    else
        unsetenv("LD_PRELOAD");
}

static int stepped_main(int count, char **arguments, char **environment)
{
    bool waits = getenv("BENCH_ON_TRAP") != NULL;
    leave_environment();
    judge_start((uintptr_t)arguments, 1, true);
    judge_expect(waits ? NULL : (const void *)programs_main, 1);
    if (!waits)
        stepper_step_this_thread();
    int status = programs_main(count, arguments, environment);
    __asm__ volatile(""); /* no tail call */
    return status;
}

__attribute__((visibility("default"))) start_function start_main __asm__("__libc_start_main");

int start_main(main_function *main, int count, char **arguments, void *init, void *fini,
               void *loader_fini, void *stack_end)
{
    start_function *real;
    *(void **)&real = dlsym(RTLD_NEXT, "__libc_start_main");
    programs_main = main;
    return real(stepped_main, count, arguments, init, fini, loader_fini, stack_end);
}
