/* Samples of allocations, lock contention and exceptions, each taken on the thread that had it. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/settings/settings.h"

/* An event session makes the runtime build a manifest, which takes some 85 ms. So a thread of ours
 * starts the session, as soon as the runtime is up. */
void subscription_start(const struct settings *settings);
/* When an event source has been made. */
void subscription_runtime_is_up(void);
/* Whether there is a lock profile, and it gets no events for System.Threading.Lock. Those come from
 * managed code, which sends none if the application has EventSource switched off. */
bool subscription_misses_managed_locks(void);
/* Before the runtime shuts down. */
void subscription_cancel(void);
/* While it goes on. This runs managed code, after which the thread can use little of the API. */
void subscription_stop(void);

void subscription_take_event(uint32_t id, const uint8_t *payload, uint32_t size);
void subscription_take_exception(clr_id object);
