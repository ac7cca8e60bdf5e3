/* Writes messages to stderr, one line each, if their level is within log_threshold. */
#pragma once

#include <stdatomic.h>

enum log_level { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG };

extern enum log_level log_threshold;

__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

/* Like log_line, but each place that uses it logs at most once in a process. */
#define LOG_ONCE(...)                                                                              \
    do {                                                                                           \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        if (!atomic_flag_test_and_set(&said))                                                      \
            log_line(__VA_ARGS__);                                                                 \
    } while (0)
