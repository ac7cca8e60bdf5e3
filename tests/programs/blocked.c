/* Interrupts the main thread in blocking calls, in a callback and in nested signal handlers, and
 * prints whether each stack was right. The program is linked statically and stripped. */
#include <jitunwind.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))
#define NOTE_CALLER() (expected[expected_count++] = (uintptr_t)__builtin_return_address(0))
#define NO_TAIL_CALL() __asm__ volatile("")

/* Return addresses that the stack must hold, outermost first. */
static volatile uintptr_t expected[8];
static volatile int expected_count;
static volatile int left;
static volatile int end;
static sem_t sampled;

static int match(void *unused, const struct jitunwind_frame *frame)
{
    (void)unused;
    left -= left > 0 && frame->pc == expected[left - 1];
    return 0;
}

static void on_sample(int number, siginfo_t *info, void *context)
{
    const struct jitunwind_walk_options options = {
        .struct_size = sizeof options, .ucontext = context, .on_frame = match};
    (void)number;
    (void)info;
    left = expected_count;
    end = jitunwind_walk(&options);
    sem_post(&sampled);
}

KEPT void block(int how)
{
    int ends[2];
    char byte;
    NOTE_CALLER();
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    if (how == 0)
        sleep(100);
    else if (how == 1)
        poll(NULL, 0, -1);
    else if (how == 2 && pipe(ends) == 0 && read(ends[0], &byte, 1) == 1)
        abort();
    else if (how == 3)
        sem_wait(&sampled);
    NO_TAIL_CALL();
}

KEPT int compare(const void *a, const void *b)
{
    NOTE_CALLER();
    block(0);
    return a == b;
}

KEPT void on_signal(int number)
{
    NOTE_CALLER();
    if (number == SIGUSR1)
        (void)raise(SIGUSR2);
    else
        block(1);
    NO_TAIL_CALL();
}

KEPT void run(int how)
{
    expected_count = 0;
    NOTE_CALLER();
    sem_init(&sampled, 0, 0);
    if (how == 4)
        qsort((int[]){1, 2}, 2, sizeof(int), compare);
    else if (how == 5)
        (void)raise(SIGUSR1);
    else
        block(how);
    NO_TAIL_CALL();
}

int main(void)
{
    const char *const names[] = {"sleep", "poll", "read", "sem_wait", "qsort", "handlers"};
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (int how = 0; how < 6; how++) {
        left = -1;
        run(how);
        printf("%s: %s, %d missing\n", names[how], jitunwind_end_name((enum jitunwind_end)end),
               left);
    }
    return EXIT_SUCCESS;
}
