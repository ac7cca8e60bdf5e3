#include "agent/samplers/cpu/kernel.h"

#include "agent/session/thread_list.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { DECIMAL = 10, LONGEST_STATUS = 8192 };

int64_t kernel_tick_length(void)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    return resolution.tv_nsec > 0 ? resolution.tv_nsec : 1;
}

struct signal_queue kernel_signal_queue(void)
{
    static const char field[] = "\nSigQ:";
    char status[LONGEST_STATUS];
    struct rlimit limit = {INT32_MAX, INT32_MAX};
    thread_read_file(current_thread_id(), "status", status, sizeof status);
    const char *used = strstr(status, field);
    if (used || !*status) /* gVisor counts no signals, and gives a limit of 0 */
        getrlimit(RLIMIT_SIGPENDING, &limit);
    return (struct signal_queue){limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX,
                                 used ? strtol(used + strlen(field), NULL, DECIMAL) : 0};
}
