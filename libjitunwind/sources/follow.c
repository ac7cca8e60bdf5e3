/* Implements jitunwind_file_follow: a thread that reads a JIT's file whenever it may have grown. */
#include "api/instance.h"
#include "base/clock.h"
#include "sources/file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define SHORTEST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)

enum { THREAD_STACK = 256 << 10, PAUSE_GROWTH = 8 };

static void *follow(void *argument)
{
    struct jitunwind_file *file = argument;
    struct follower *follower = &file->follower;
    int64_t pause = SHORTEST_PAUSE;
    int last_error = 0;
    pthread_setname_np(pthread_self(), "jitunwind-files");
    do {
        int result = jitunwind_file_read(file);
        pause =
            result > 0 ? SHORTEST_PAUSE : pause + (pause < LONGEST_PAUSE) * pause / PAUSE_GROWTH;
        /* A missing file is no error, since the JIT may not have created it yet. */
        if (result < 0 && result != -ENOENT && result != last_error && follower->on_error)
            follower->on_error(follower->argument, last_error = result);
    } while (!wait_for(&follower->stop, pause));
    return NULL;
}

/* Starts the thread with every signal blocked, so that none of the program's handlers runs on
 * it. */
static int start_thread(struct jitunwind_file *file)
{
    sigset_t all;
    sigset_t previous;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&file->follower.thread, &attributes, follow, file);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

int jitunwind_file_follow(struct jitunwind_file *file, jitunwind_error_handler *on_error,
                          void *argument)
{
    if (!file)
        return -EINVAL;
    struct follower *follower = &file->follower;
    if (follower->process)
        return -EBUSY;
    instance_pin();
    *follower = (struct follower){.process = getpid(), .on_error = on_error, .argument = argument};
    pthread_mutex_init(&follower->lock, NULL);
    sem_init(&follower->stop, 0, 0);
    int error = start_thread(file);
    if (error)
        follower->process = 0;
    return -error;
}
