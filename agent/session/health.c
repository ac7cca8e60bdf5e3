#include "agent/session/health.h"

#include "agent/session/agent.h"
#include "base/clock.h"
#include "profile/model/limits.h"

#include <stdio.h>
#include <string.h>

void health_note_upload(struct health *health, const struct http_result *result)
{
    bool is_accepted = http_succeeded(result);
    health_count(health, is_accepted ? HEALTH_UPLOADS_ACCEPTED : HEALTH_UPLOADS_FAILED, true);
    pthread_mutex_lock(&health->lock);
    (void)snprintf(health->upload_failure, sizeof health->upload_failure, "%s",
                   is_accepted ? "" : result->message);
    pthread_mutex_unlock(&health->lock);
}

uint64_t health_read(struct agent *agent, enum health_counter counter)
{
    switch (counter) {
    case HEALTH_SAMPLES_DROPPED:
        return limits_total(LIMIT_QUEUE) + limits_total(LIMIT_PROFILE);
    case HEALTH_PROFILES_DROPPED:
        return limits_total(LIMIT_UNSENT);
    case HEALTH_CPU_NANOSECONDS:
        return (uint64_t)(own_threads_cpu_time(&agent->threads) + agent->time_in_handler);
    default:
        return atomic_load_explicit(&agent->health.counts[counter], memory_order_relaxed);
    }
}

void health_report(struct agent *agent, struct health_report *report)
{
    report->written_at = now(CLOCK_REALTIME);
    report->process_cpu_nanoseconds = now(CLOCK_PROCESS_CPUTIME_ID);
    report->kinds = queue_wanted_kinds(&agent->queue);
    for (enum health_counter counter = 0; counter < HEALTH_COUNTERS; counter++)
        report->counts[counter] = health_read(agent, counter);
    pthread_mutex_lock(&agent->health.lock);
    memcpy(report->upload_failure, agent->health.upload_failure, sizeof report->upload_failure);
    pthread_mutex_unlock(&agent->health.lock);
}
