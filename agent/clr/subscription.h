/* Samples of allocations, lock contention and exceptions, each taken on the thread that had it. */
#pragma once

#include "clr/com.h"
#include "settings.h"

/* An event session makes the runtime build a manifest, which takes some 85 ms. So a thread of ours
 * starts the session: once the runtime is up if the whole run is to be written to a file, and
 * otherwise once a service has had time to start. */
void subscription_start(const struct settings *settings);
void subscription_runtime_is_up(void);
/* Before the runtime shuts down. */
void subscription_cancel(void);
/* While it goes on. This runs managed code, after which the thread can use little of the API. */
void subscription_stop(void);

void subscription_take_event(uint32_t id, const uint8_t *payload, uint32_t size);
void subscription_take_exception(clr_id object);
