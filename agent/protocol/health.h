/* How a running agent shows its health to `jitunwind doctor`.
 *
 * The agent keeps a struct health_report in a memfd, and rewrites it about once a second. Anyone
 * who may read the process's /proc/PID/fd can open that. It needs no socket or writable directory.
 */
#pragma once

#include "profile/push/http.h"

#define HEALTH_FILE "jitunwind health 1"

/* Each counts from the agent's start. The managed library's Health.cs has the same order. */
enum health_counter {
    HEALTH_SAMPLES,
    HEALTH_COMPLETE, /* samples whose stack reaches its thread's entry */
    HEALTH_GUESSED,
    HEALTH_SAMPLES_DROPPED, /* they found the queue or the profile full */
    HEALTH_UPLOADS_ACCEPTED,
    HEALTH_UPLOADS_FAILED, /* counting every attempt */
    HEALTH_PROFILES_DROPPED,
    HEALTH_CPU_NANOSECONDS, /* in the agent's threads and its signal handler */
    HEALTH_COUNTERS
};

struct health_report {
    int64_t written_at; /* by the calendar, in nanoseconds */
    int64_t process_cpu_nanoseconds;
    uint64_t kinds; /* those that are being sampled now */
    uint64_t counts[HEALTH_COUNTERS];
    char upload_failure[LONGEST_HTTP_MESSAGE]; /* empty unless the latest attempt failed */
};
