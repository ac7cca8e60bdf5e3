/* Whose code an address was, and its name. A sample holds only addresses, and is named later, when
 * its methods may have been unloaded and their addresses reused. So each removal is numbered, a
 * sample notes how many there have been, and removed code is remembered until the samples that
 * were waiting have been named. */
#pragma once

#include "base/text.h"

#include <jitunwind.h>

/* The top bits of a cookie tell the agent's registrations from those of other JITs. */
#define COOKIE_KIND_MASK (UINT64_C(0xffff) << 48)
#define COOKIE_METHOD (UINT64_C(0xc14a) << 48)
#define COOKIE_IMAGE (UINT64_C(0xc14b) << 48)

/* A cookie of a kind that no other registration has had. */
uint64_t registered_new_cookie(uint64_t kind);

static inline bool cookie_is(uint64_t cookie, uint64_t kind)
{
    return (cookie & COOKIE_KIND_MASK) == kind;
}

/* As jitunwind_lookup, but it waits its turn. */
bool registered_look_up(uint64_t address, struct jitunwind_code *code);
/* Unregisters code that a lookup has found. */
void registered_remove(const struct jitunwind_code *code);
/* How many removals there have been. Signal-safe. */
uint64_t registered_removals(void);

/* For the worker: finds the cookie of the code that was at an address after so many removals. */
bool registered_identify(uint64_t address, uint64_t removals, uint64_t *cookie);
/* Adds the name of the code at an address, which must have this cookie unless that is NULL. */
bool registered_add_name(struct text *name, uint64_t address, const uint64_t *cookie);

/* Off at first: nothing is remembered unless a worker will forget it. */
void registered_keep_names(bool keep);
/* After each draining of the queue. */
void registered_forget_names(void);
