/* The counts by which an operator can tell that the agent is working. Start from {0}. */
#pragma once

#include "agent/protocol/health.h"

#include <pthread.h>
#include <stdatomic.h>

struct agent;

struct health {
    _Atomic uint64_t counts[HEALTH_COUNTERS]; /* relaxed, since they order no other memory */
    pthread_mutex_t lock;                     /* over the rest */
    char upload_failure[LONGEST_HTTP_MESSAGE];
};

static inline void health_count(struct health *health, enum health_counter counter, bool happened)
{
    atomic_fetch_add_explicit(&health->counts[counter], happened, memory_order_relaxed);
}

void health_note_upload(struct health *health, const struct http_result *result);

/* Any thread may call these two. */
uint64_t health_read(struct agent *agent, enum health_counter counter);
void health_report(struct agent *agent, struct health_report *report);
