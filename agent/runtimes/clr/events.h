/* Samples of allocations, lock contention and exceptions, each taken on the thread that had the
 * event. The first two come from an EventPipe session, and exceptions from a callback. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/samplers/events/thinning.h"
#include "agent/settings/settings.h"

#include <semaphore.h>

enum events_stage { STAGE_NONE, STAGE_WAITING, STAGE_STARTING };

struct events {
    uint64_t keywords;
    uint32_t level;
    bool has_type_frames;
    _Atomic enum events_stage stage;
    sem_t runtime_up;
    sem_t started;
    uint64_t session;        /* EventPipe's id, or 0 */
    _Atomic clr_id provider; /* the runtime's, once seen; relaxed, since it is only a cache */
    atomic_bool has_event_sources;
    struct thinning thinning;
    /* The numbers of garbage collections. The profiling API's callbacks will not do for these: they
     * carry no numbers, and a background collection can finish twice. */
    _Atomic uint32_t last_started;
    _Atomic uint32_t last_finished;
    _Atomic uint32_t last_full_finished;
};

/* An event session makes the runtime build a manifest, which takes some 85 ms. So a thread of ours
 * starts the session, as soon as the runtime is up. If the application is running already, this
 * waits for that. It may be called again, with other settings. */
void events_start(struct clr *clr, const struct settings *settings);
/* An event source has been made, which shows that the runtime is up. */
void events_note_provider(struct clr *clr);
/* The runtime has taken on the calling thread. If that is the one that starts the session, it is
 * about to call an event source, which an agent that came late has no other way to know of. */
void events_note_thread(struct clr *clr);
/* Whether there is a lock profile that gets no events for System.Threading.Lock. Those come from
 * managed code, which sends none if the application has EventSource switched off. */
bool events_miss_managed_locks(struct clr *clr);
/* Call this before the runtime shuts down. */
void events_cancel(struct clr *clr);
/* This is for a runtime that goes on. It runs managed code, after which the calling thread can use
 * little of the API. */
void events_stop(struct clr *clr);

void events_take(struct clr *clr, clr_id provider, uint32_t id, const uint8_t *payload,
                 uint32_t size);
void events_take_exception(struct clr *clr, clr_id object);
