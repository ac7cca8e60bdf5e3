/* Whose code an address was when a sample was taken, and its name.
 *
 * A sample holds only addresses, and is named later. By then its methods may have been unloaded and
 * their addresses reused. So each removal from the registry is numbered, a sample notes how many
 * there have been, and removed code is remembered until the samples that were waiting have been
 * named. */
#pragma once

#include "base/text.h"

#include <jitunwind.h>
#include <pthread.h>

/* The top bits of a cookie tell the agent's registrations from those of other JITs. An image is a
 * table of precompiled methods, whose names only the runtime knows. */
#define COOKIE_KIND_MASK (UINT64_C(0xffff) << 48)
#define COOKIE_METHOD (UINT64_C(0xc14a) << 48)
#define COOKIE_IMAGE (UINT64_C(0xc14b) << 48)

enum { REMOVED_BUCKETS = 256, CODE_IDENTITIES = 2048 };

struct code_history {
    pthread_mutex_t lock; /* over is_enabled and generations */
    bool is_enabled;
    /* The code that was removed since the last drain of the queue ended, and since the one before.
     * Code of up to a page is listed by the page that it starts in, and the rest in the last
     * bucket.
     */
    struct removed_generation {
        struct removed_code *buckets[REMOVED_BUCKETS + 1];
    } generations[2];
    /* Relaxed: the runtime orders a removal before the reuse of its address, and so before any
     * sample of the new code. */
    _Atomic uint64_t removal_count;
    _Atomic uint64_t last_serial; /* relaxed: cookies only have to differ */
    /* The worker's latest answers, each of which holds until the next removal. */
    struct code_identity {
        uint64_t address;
        uint64_t removals;
        uint64_t cookie;
    } identities[CODE_IDENTITIES];
};

static inline bool cookie_is(uint64_t cookie, uint64_t kind)
{
    return (cookie & COOKIE_KIND_MASK) == kind;
}

/* As jitunwind_lookup, but it tries again while the registry is busy. */
bool code_look_up(uint64_t address, struct jitunwind_code *code);
/* Shortens a method's name if it is over the limit. Generic arguments can make one of any length.
 */
void code_name_cut_to_limit(struct text *name);

/* Returns a cookie of that kind which no other registration has had. */
uint64_t code_history_new_cookie(struct code_history *history, uint64_t kind);
/* Unregisters code that a lookup has found. */
void code_history_remove(struct code_history *history, const struct jitunwind_code *code);
/* Returns how many removals there have been. It is signal-safe. */
uint64_t code_history_removals(const struct code_history *history);

/* Finds the cookie of the code that was at an address after that many removals. For the worker. */
bool code_history_identify(struct code_history *history, uint64_t address, uint64_t removals,
                           uint64_t *cookie);
/* Adds the name of the code at an address, which must have this cookie unless that is NULL. */
bool code_history_add_name(struct code_history *history, struct text *name, uint64_t address,
                           const uint64_t *cookie);

/* Removed code is remembered only while a session is running, whose worker will forget it again. */
void code_history_enable(struct code_history *history, bool is_enabled);
/* The worker calls this after each drain of the queue. */
void code_history_expire(struct code_history *history);
