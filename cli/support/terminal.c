#include "cli/support/terminal.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define TO_RIGHT_EDGE "\033[999C"
#define MOVE_LEFT "\033[%dD"

/* The C1 control characters, U+0080 to U+009F, as UTF-8 encodes them. */
enum { C1_LEAD = 0xc2, C1_FIRST = 0x80, C1_LAST = 0x9f };
enum { PROGRESS_WIDTH = 36 };

static int64_t seconds_shown = -1;

static bool starts_c1_control(const char *at)
{
    return (uint8_t)at[0] == C1_LEAD && (uint8_t)at[1] >= C1_FIRST && (uint8_t)at[1] <= C1_LAST;
}

static void print_safely(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    char *line;
    if (vasprintf(&line, format, arguments) < 0) {
        (void)fputs("jitunwind: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    for (char *at = line; *at; at++) {
        if (starts_c1_control(at))
            at[0] = at[1] = '?';
        else if (is_control(*at))
            *at = '?';
    }
    (void)fprintf(stream, "%s%s\n", prefix, line);
    free(line);
}

void print_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_safely(stream, "", format, arguments);
    va_end(arguments);
}

bool complain(const char *format, ...)
{
    va_list arguments;
    progress_clear();
    va_start(arguments, format);
    print_safely(stderr, "jitunwind: ", format, arguments);
    va_end(arguments);
    return false;
}

/* Draws at the right edge of the terminal, since the profiled program may be writing on the same
 * line. */
static void draw_progress(const char *words)
{
    (void)fprintf(stderr, SAVE_CURSOR TO_RIGHT_EDGE MOVE_LEFT "%*s" RESTORE_CURSOR, PROGRESS_WIDTH,
                  PROGRESS_WIDTH, words);
}

void progress_show(int64_t elapsed_nanoseconds, unsigned limit_seconds)
{
    int64_t seconds = elapsed_nanoseconds / SECOND;
    const char *kind = getenv("TERM");
    if (seconds == seconds_shown || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
        (kind && strcmp(kind, "dumb") == 0))
        return;
    struct text words = {0};
    text_format(&words, "[jitunwind: profiling, %" PRId64, seconds);
    if (limit_seconds)
        text_format(&words, " of %u", limit_seconds);
    text_add(&words, " s]");
    draw_progress(text_string(&words));
    text_free(&words);
    seconds_shown = seconds;
}

void progress_clear(void)
{
    if (seconds_shown >= 0)
        draw_progress("");
    seconds_shown = -1;
}
