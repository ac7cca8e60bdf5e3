#include "agent/outputs/ancestors.h"

#include "base/clock.h"
#include "base/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PARENT_FIELD = 4, START_FIELD = 22, DECIMAL = 10, MOST_ANCESTORS = 32, LONGEST_PATH = 64 };

/* Returns the first of a file's pieces that holds some text, or NULL. The caller frees it. */
static char *find_piece(pid_t process, const char *file, char separator, const char *wanted)
{
    char path[LONGEST_PATH];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", (int)process, file);
    FILE *stream = fopen(path, "re");
    char *piece = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (stream && !is_found && getdelim(&piece, &capacity, separator, stream) > 0)
        is_found = strstr(piece, wanted) != NULL;
    if (stream)
        (void)fclose(stream);
    if (!is_found)
        free(piece);
    return is_found ? piece : NULL;
}

static bool has_piece(pid_t process, const char *file, char separator, const char *wanted)
{
    char *piece = find_piece(process, file, separator, wanted);
    free(piece);
    return piece != NULL;
}

/* Fields count from 1, and the second is a name that may hold anything. Returns -1 on failure. */
static int64_t stat_field(pid_t process, int number)
{
    char *line = find_piece(process, "stat", '\0', ")");
    const char *at = line ? strrchr(line, ')') : NULL;
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    int64_t value = at ? strtoll(at, NULL, DECIMAL) : -1;
    free(line);
    return value;
}

static bool has_setting(pid_t process, const char *setting)
{
    char *variable = find_piece(process, "environ", '\0', setting);
    bool is_same = variable && strcmp(variable, setting) == 0;
    free(variable);
    return is_same;
}

bool ancestor_has_variable(const char *name)
{
    Dl_info agent;
    struct text setting = {0};
    const char *value = getenv(name);
    if (!value || !dladdr((const void *)ancestor_has_variable, &agent))
        return false;
    text_format(&setting, "%s=%s", name, value);
    bool is_inherited = false;
    pid_t process = getpid();
    for (int i = 0; i < MOST_ANCESTORS && process > 1 && !is_inherited && !setting.failed; i++) {
        process = (pid_t)stat_field(process, PARENT_FIELD);
        process = process == 0 ? 1 : process;
        is_inherited = process > 0 && has_setting(process, setting.bytes) &&
                       has_piece(process, "maps", '\n', path_leaf(agent.dli_fname));
    }
    text_free(&setting);
    return is_inherited;
}

/* The kernel rounds the start down to a tick. The thread's CPU time is closer on an idle machine.
 */
int64_t process_start_time(void)
{
    int64_t ticks = stat_field(getpid(), START_FIELD);
    int64_t age = now(CLOCK_THREAD_CPUTIME_ID);
    int64_t by_ticks = now(CLOCK_BOOTTIME) - (ticks + 1) * (SECOND / sysconf(_SC_CLK_TCK));
    return now(CLOCK_REALTIME) - (ticks > 0 && by_ticks > age ? by_ticks : age);
}
