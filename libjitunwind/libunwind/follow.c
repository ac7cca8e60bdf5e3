/* Implements the environment variables JITUNWIND_JITDUMP and JITUNWIND_PERF_MAP, for profilers that
 * know only libunwind's interface. Each one that is set starts a thread, which follows its file. */
#include <errno.h>
#include <jitunwind.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report(const char *setting, const char *problem)
{
    (void)dprintf(STDERR_FILENO, "jitunwind: %s: %s\n", setting, problem);
}

static void report_error(void *setting, int error)
{
    report(setting, error == -EBADMSG ? "the file is malformed, or another architecture's"
                    : error == -EPERM ? "it is not a regular file of this user's"
                                      : strerror(-error));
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

static void follow(char *setting, enum jitunwind_file_format format)
{
    char path[PATH_MAX];
    struct jitunwind_file *file = NULL;
    const char *value = secure_getenv(setting);
    if (!value || !*value)
        return;
    const char *problem = expand(value, path);
    if (problem)
        return report(setting, problem);
    if (jitunwind_file_open(format, path, &file) != 0 ||
        jitunwind_file_follow(file, report_error, setting) != 0) {
        report(setting, "cannot start a thread to read it");
        jitunwind_file_close(file);
    }
}

__attribute__((constructor)) static void start_following(void)
{
    int saved_errno = errno;
    follow("JITUNWIND_JITDUMP", JITUNWIND_FILE_JITDUMP);
    follow("JITUNWIND_PERF_MAP", JITUNWIND_FILE_PERF_MAP);
    errno = saved_errno;
}
