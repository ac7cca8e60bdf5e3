/* A session of the agent with no real runtime, and an output that adds up what it is given. */
#pragma once

#include "agent/session/session.h"

struct fixture {
    struct output output; /* first, so that its functions can find the rest */
    struct settings settings;
    struct runtime runtime;
    struct session *session;
    struct window total;
    sem_t destroyed;
    struct collections_done collections;
    atomic_bool should_end;
    atomic_int live_handles; /* a handle points to a bool that says whether its object is alive */
};

/* Creates the session from settings such as "JITUNWIND_PROFILES=cpu", which end with NULL. The
 * caller adds samplers and outputs, and then calls fixture_start. */
struct fixture *fixture_create(char *const *environment);
void fixture_start(struct fixture *fixture);
/* Ends a session that has been started, as the command would, and waits for that. */
void fixture_end(struct fixture *fixture);
/* Submits a sample of the calling thread's stack. */
void fixture_submit(enum profile_kind kind, double first, double second, void *handle);
/* The sum of the last value over the stacks that have a frame whose name holds some text. */
double total_under(const struct profile *profile, const char *text);
