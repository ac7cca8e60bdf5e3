/* A tiny sampling profiler that uses only libunwind's API, and so works with the drop-in. It
 * samples itself, and prints the stacks in the folded format. Build it with:
 *
 *     export PKG_CONFIG_PATH=PREFIX/lib/jitunwind/pkgconfig
 *     cc profiler.c $(pkg-config --cflags --libs libunwind) */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { SAMPLES = 20, DEEPEST = 64, MICROSECONDS = 4000 };

static void *stacks[SAMPLES][DEEPEST];
static int depths[SAMPLES];
static volatile sig_atomic_t taken;

static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    if (taken < SAMPLES) {
        depths[taken] = unw_backtrace2(stacks[taken], DEEPEST, context, UNW_INIT_SIGNAL_FRAME);
        taken++;
    }
}

static __attribute__((noinline)) void work(void)
{
    for (volatile int i = 0; taken < SAMPLES; i++)
        continue;
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO};
    const struct itimerval period = {{0, MICROSECONDS}, {0, MICROSECONDS}};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &period, NULL);
    work();

    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int i = depths[sample] - 1; i >= 0; i--) {
            char name[128];
            unw_word_t offset;
            /* A return address can be the first byte of the next function, so look up the byte
             * before it. */
            unw_word_t address = (unw_word_t)stacks[sample][i] - (i > 0);
            unw_get_proc_name_by_ip(unw_local_addr_space, address, name, sizeof name, &offset,
                                    NULL);
            printf("%s%s", *name ? name : "?", i > 0 ? ";" : " 1\n");
        }
    }
    return 0;
}
