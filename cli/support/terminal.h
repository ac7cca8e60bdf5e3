/* Prints text for the user. Names come from files and other processes, so control characters are
 * replaced, to keep them from sending escape sequences to a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Prints one line, with a question mark for each control character. */
__attribute__((format(printf, 2, 3))) void print_line(FILE *stream, const char *format, ...);

/* Prints such a line on stderr, after "jitunwind: ". It always returns false, so that a caller can
 * write `return complain(...)`. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* Shows how long profiling has run, if stderr is a terminal. A limit of 0 means that there is
 * none. */
void progress_show(int64_t elapsed_nanoseconds, unsigned limit_seconds);
void progress_clear(void);
