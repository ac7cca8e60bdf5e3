/* Writing for a person. Names come from files and other processes, so they must not be able to
 * steer a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* One line, in which each control character is a question mark. */
__attribute__((format(printf, 2, 3))) void print_line(FILE *stream, const char *format, ...);

/* Such a line on stderr, after the command's name. Returns false, for the caller to pass on. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);

/* Shows how long profiling has run, if stderr is a terminal. A limit of 0 is none. */
void progress_show(int64_t elapsed_nanoseconds, unsigned limit_seconds);
void progress_clear(void);
