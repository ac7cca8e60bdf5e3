#include "base/log.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 1024 };

enum log_level log_threshold = LOG_WARN;

void log_line(enum log_level level, const char *format, ...)
{
    if (level > log_threshold)
        return;
    int saved_errno = errno;
    char line[LONGEST_LINE] = "jitunwind: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++) {
        if (is_control(line[length]))
            line[length] = '?';
    }
    line[length++] = '\n';
    /* A single write keeps the line in one piece, and leaves the application's stdio alone. */
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
