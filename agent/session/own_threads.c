#include "agent/session/own_threads.h"

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 20 }; /* musl's default is too small for the demangler */

static struct own {
    const char *name;
    void (*work)(void);
    _Atomic pid_t id;
} threads[OWN_THREADS] = {
    [THREAD_WORKER] = {.name = "jitunwind"},
    [THREAD_SENDER] = {.name = "jitunwind send"},
    [THREAD_SUBSCRIBER] = {.name = "jitunwind event"},
    [THREAD_ATTACHER] = {.name = "jitunwind guest"},
};

static _Atomic int64_t time_of_ended;

bool is_forked_child;

static void *run(void *argument)
{
    struct own *thread = argument;
    pid_t self = current_thread_id();
    thread->id = self;
    pthread_setname_np(pthread_self(), thread->name);
    thread->work();
    atomic_compare_exchange_strong(&thread->id, &self, 0);
    time_of_ended += now(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

int thread_start(enum own_thread which, void (*work)(void))
{
    sigset_t all;
    sigset_t previous;
    pthread_attr_t attributes;
    pthread_t thread;
    threads[which].work = work;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, &attributes, run, &threads[which]);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

void thread_admit_runtime(void)
{
    const int needed[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGRTMIN};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        sigaddset(&set, needed[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

pid_t thread_id_of(enum own_thread which)
{
    return threads[which].id;
}

bool thread_is_own(pid_t thread)
{
    for (enum own_thread which = 0; which < OWN_THREADS; which++) {
        if (threads[which].id == thread)
            return true;
    }
    return false;
}

int64_t thread_own_cpu_time(void)
{
    int64_t time = time_of_ended;
    for (enum own_thread which = 0; which < OWN_THREADS; which++) {
        pid_t id = threads[which].id;
        time += id ? now(thread_clock(id)) : 0;
    }
    return time;
}
