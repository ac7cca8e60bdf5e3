/* Implements the environment variables JITUNWIND_JITDUMP and JITUNWIND_PERF_MAP. A thread polls the
 * files that they name, for profilers that know only libunwind's interface. If neither is set,
 * there is no thread. */
#include "api/instance.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SHORTEST_PAUSE = 5000000, LONGEST_PAUSE = 100000000, THREAD_STACK = 256 << 10 };

static struct followed {
    const char *setting;
    enum jitunwind_file_format format;
    struct jitunwind_file *file;
    int last_error;
} followed[] = {{.setting = "JITUNWIND_JITDUMP", .format = JITUNWIND_FILE_JITDUMP},
                {.setting = "JITUNWIND_PERF_MAP", .format = JITUNWIND_FILE_PERF_MAP}};

enum { FOLLOWED_COUNT = sizeof followed / sizeof *followed };

static void report_error(const struct followed *one, const char *problem)
{
    (void)dprintf(STDERR_FILENO, "jitunwind: %s: %s\n", one->setting, problem);
}

/* Reads a file, and returns whether it had anything new. A missing file is no error, since the JIT
 * may not have created it yet. */
static bool update(struct followed *one)
{
    int result = one->file ? jitunwind_file_read(one->file) : 0;
    if (result < 0 && result != -ENOENT && result != one->last_error) {
        one->last_error = result;
        report_error(one, result == -EBADMSG ? "the file is malformed, or another architecture's"
                          : result == -EPERM ? "it is not a regular file of this user's"
                                             : strerror(-result));
    }
    return result > 0;
}

static void *follow(void *unused)
{
    pthread_setname_np(pthread_self(), "jitunwind-files");
    for (struct timespec pause = {0, SHORTEST_PAUSE};; nanosleep(&pause, NULL)) {
        pause.tv_nsec += pause.tv_nsec < LONGEST_PAUSE ? pause.tv_nsec / 8 : 0;
        for (int i = 0; i < FOLLOWED_COUNT; i++) {
            if (update(&followed[i]))
                pause.tv_nsec = SHORTEST_PAUSE;
        }
    }
    return unused;
}

/* Expands %p, and makes the path absolute in case the program changes directory. Returns an error
 * message, or NULL. */
static const char *expand(const char *value, char path[PATH_MAX])
{
    size_t length = 0;
    if (*value != '/' && getcwd(path, PATH_MAX - 1)) {
        length = strlen(path);
        path[length++] = '/';
    }
    for (; *value && length < PATH_MAX - 1; value++) {
        if (*value != '%' || *++value == '%')
            path[length++] = *value;
        else if (*value == 'p')
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%d", (int)getpid());
        else
            return "the path has a % that is not %p or %%";
    }
    if (length >= PATH_MAX - 1)
        return "the path is too long";
    path[length] = '\0';
    return NULL;
}

static bool open_file(struct followed *one)
{
    char path[PATH_MAX];
    const char *value = secure_getenv(one->setting);
    if (!value || !*value)
        return false;
    const char *problem = expand(value, path);
    if (!problem && jitunwind_file_open(one->format, path, &one->file) != 0)
        problem = strerror(ENOMEM);
    if (problem)
        report_error(one, problem);
    return !problem;
}

/* Starts the thread with every signal blocked, so that none of the program's handlers runs on
 * it. */
static int start_thread(void)
{
    sigset_t all;
    sigset_t previous;
    pthread_attr_t attributes;
    pthread_t thread;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&thread, &attributes, follow, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

__attribute__((constructor)) static void start_following(void)
{
    int saved_errno = errno;
    const struct followed *opened = NULL;
    for (int i = 0; i < FOLLOWED_COUNT; i++) {
        if (open_file(&followed[i]))
            opened = &followed[i];
    }
    if (opened) {
        instance_pin();
        if (start_thread() != 0)
            report_error(opened, "cannot start a thread to read it");
    }
    errno = saved_errno;
}
