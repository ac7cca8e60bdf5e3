#include "agent/session/thread_list.h"

#include "base/clock.h"
#include "base/log.h"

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

static int compare(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static bool read_ids(struct thread_list *list, const struct own_threads *left_out)
{
    DIR *tasks = opendir(TASKS);
    if (!tasks) {
        LOG_ONCE(LOG_WARN, "native threads are not sampled: " TASKS ": %s", strerror(errno));
        return false;
    }
    vector_free(&list->ids);
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, DECIMAL);
        if (thread > 0 && !own_threads_include(left_out, thread))
            vector_add(&list->ids, thread);
    }
    closedir(tasks);
    vector_sort(&list->ids, compare);
    list->edition++;
    return !list->ids.failed;
}

bool thread_list_update(struct thread_list *list, const struct own_threads *left_out)
{
    struct stat status;
    int64_t time = now(CLOCK_MONOTONIC);
    nlink_t counted = stat(TASKS, &status) == 0 ? status.st_nlink : 0;
    if (!counted || counted != list->links ||
        (time >= list->good_until && now(CLOCK_PROCESS_CPUTIME_ID) >= list->good_until_cpu)) {
        thread_list_invalidate(list);
        if (!read_ids(list, left_out))
            return false;
        list->links = counted;
        list->good_until = time + SECOND;
        list->good_until_cpu = now(CLOCK_PROCESS_CPUTIME_ID) + CPU_BETWEEN_READINGS;
    }
    return true;
}

bool thread_read_file(pid_t thread, const char *name, char *content, size_t size)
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

void thread_read_name(pid_t thread, char name[LONGEST_THREAD_NAME])
{
    char line[LONGEST_THREAD_NAME + 1];
    if (!thread_read_file(thread, "comm", line, sizeof line) || !*line)
        return;
    line[strlen(line) - 1] = '\0'; /* the newline */
    memcpy(name, line, LONGEST_THREAD_NAME);
}

enum signal_state thread_signal_state(pid_t thread, int number)
{
    static const char field[] = "\nSigBlk:";
    char status[LONGEST_STATUS];
    thread_read_file(thread, "status", status, sizeof status);
    const char *mask = strstr(status, field);
    if (strstr(status, "\nState:\tZ"))
        return SIGNAL_THREAD_EXITED;
    return mask && strtoull(mask + strlen(field), NULL, HEXADECIMAL) >> (number - 1) & 1
               ? SIGNAL_BLOCKED
               : SIGNAL_UNBLOCKED;
}
