#include "agent/session/thread_list.h"

#include "agent/session/own_threads.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TASKS "/proc/self/task"
#define CPU_BETWEEN_READINGS (100 * MILLISECOND)

enum { DECIMAL = 10, HEXADECIMAL = 16, LONGEST_PATH = 64, LONGEST_STATUS = 8192 };

static struct text ids;
static unsigned edition;
static nlink_t links; /* the folder has one for each thread */
static int64_t good_until;
static int64_t good_until_cpu;

static int compare(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static bool read_ids(void)
{
    DIR *tasks = opendir(TASKS);
    if (!tasks) {
        LOG_ONCE(LOG_WARN, "native threads are not sampled: " TASKS ": %s", strerror(errno));
        return false;
    }
    text_free(&ids);
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, DECIMAL);
        if (thread > 0 && !thread_is_own(thread))
            text_add_bytes(&ids, &thread, sizeof thread);
    }
    closedir(tasks);
    if (ids.length > 0)
        qsort(ids.bytes, ids.length / sizeof(pid_t), sizeof(pid_t), compare);
    edition++;
    return !ids.failed;
}

bool threads_list(struct thread_list *list)
{
    struct stat status;
    int64_t time = now(CLOCK_MONOTONIC);
    nlink_t counted = stat(TASKS, &status) == 0 ? status.st_nlink : 0;
    if (!counted || counted != links ||
        (time >= good_until && now(CLOCK_PROCESS_CPUTIME_ID) >= good_until_cpu)) {
        threads_doubt();
        if (!read_ids())
            return false;
        links = counted;
        good_until = time + SECOND;
        good_until_cpu = now(CLOCK_PROCESS_CPUTIME_ID) + CPU_BETWEEN_READINGS;
    }
    *list = (struct thread_list){(const void *)ids.bytes, ids.length / sizeof(pid_t), edition};
    return true;
}

void threads_doubt(void)
{
    links = 0;
}

bool threads_read(pid_t thread, const char *name, char *content, size_t size)
{
    char path[LONGEST_PATH];
    (void)snprintf(path, sizeof path, TASKS "/%d/%s", (int)thread, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, content, size - 1);
    int error = errno;
    if (file >= 0)
        close(file);
    content[length < 0 ? 0 : length] = '\0';
    errno = error;
    return length >= 0;
}

void threads_read_name(pid_t thread, char name[LONGEST_THREAD_NAME])
{
    char line[LONGEST_THREAD_NAME + 1];
    if (!threads_read(thread, "comm", line, sizeof line) || !*line)
        return;
    line[strlen(line) - 1] = '\0'; /* the newline */
    memcpy(name, line, LONGEST_THREAD_NAME);
}

enum signal_state threads_signal_state(pid_t thread, int number)
{
    static const char field[] = "\nSigBlk:";
    char status[LONGEST_STATUS];
    threads_read(thread, "status", status, sizeof status);
    const char *mask = strstr(status, field);
    if (strstr(status, "\nState:\tZ"))
        return SIGNAL_THREAD_EXITED;
    return mask && strtoull(mask + strlen(field), NULL, HEXADECIMAL) >> (number - 1) & 1
               ? SIGNAL_BLOCKED
               : SIGNAL_WELCOME;
}
