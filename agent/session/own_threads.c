#include "agent/session/own_threads.h"

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { STACK_SIZE = 1 << 20 }; /* musl's default is too small for the demangler */

static const char *const names[THREAD_ROLES] = {[THREAD_WORKER] = "jitunwind",
                                                [THREAD_SENDER] = "jitunwind send",
                                                [THREAD_SUBSCRIBER] = "jitunwind event",
                                                [THREAD_ATTACHER] = "jitunwind start"};

static void *run(void *argument)
{
    struct own_thread *thread = argument;
    pid_t self = current_thread_id();
    thread->id = self;
    pthread_setname_np(pthread_self(), names[thread - thread->all->by_role]);
    thread->work(thread->argument);
    atomic_compare_exchange_strong(&thread->id, &self, 0);
    thread->all->time_of_ended += now(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

int own_thread_start(struct own_threads *threads, enum thread_role role,
                     void (*work)(void *argument), void *argument)
{
    sigset_t all;
    sigset_t previous;
    pthread_attr_t attributes;
    pthread_t thread;
    struct own_thread *own = &threads->by_role[role];
    own->all = threads;
    own->work = work;
    own->argument = argument;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, &attributes, run, own);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

void own_thread_unblock_runtime_signals(void)
{
    const int needed[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGRTMIN};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        sigaddset(&set, needed[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

pid_t own_thread_id(const struct own_threads *threads, enum thread_role role)
{
    return threads->by_role[role].id;
}

bool own_threads_include(const struct own_threads *threads, pid_t id)
{
    for (enum thread_role role = 0; role < THREAD_ROLES; role++) {
        if (threads->by_role[role].id == id)
            return true;
    }
    return false;
}

int64_t own_threads_cpu_time(const struct own_threads *threads)
{
    int64_t time = threads->time_of_ended;
    for (enum thread_role role = 0; role < THREAD_ROLES; role++) {
        pid_t id = threads->by_role[role].id;
        time += id ? now(thread_clock(id)) : 0;
    }
    return time;
}
