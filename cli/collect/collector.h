/* The server to which the agents connect. It receives their windows of samples, and merges them. */
#pragma once

#include "cli/collect/merged.h"

struct agent_connection {
    int socket;
    size_t process;     /* an index into merged.processes */
    struct text unread; /* the start of a message whose end has not arrived */
};

/* This struct points into itself, so it must not be moved. */
struct collector {
    struct merged merged;
    int listener; /* the listening socket, or -1 */
    struct VECTOR(struct agent_connection) connections;
    int64_t started_at; /* the monotonic time at which the first agent began sampling, or 0 */
    int64_t asked_at;   /* when the agents were asked to end, or last sent data after that; or 0 */
};

void collector_start(struct collector *collector, const struct settings *settings);
void collector_free(struct collector *collector);

/* Listens on a new socket in an open directory, whose path may be of any length, and appends the
 * socket's file name to `name`. Nobody can guess that name, or learn it without listing the
 * directory. Returns 0 or an errno. */
int collector_listen(struct collector *collector, int directory, unsigned mode, struct text *name);
/* Accepts the pending connections and closes the listener. Returns how many connections are
 * open. */
size_t collector_stop_listening(struct collector *collector);

/* Waits until data or a connection arrives, and handles it. It also returns when the time has
 * passed, or when the descriptor `other` is readable. That descriptor may be -1.
 * Returns whether it is readable. */
bool collector_wait(struct collector *collector, int64_t nanoseconds, int other);
/* Asks every agent for its last window. Later calls do nothing. */
void collector_ask_to_end(struct collector *collector);
/* Returns true once the listener and every connection are closed. If the agents were asked to end
 * and have been silent for the timeout, it reports each of them and closes its connection. */
bool collector_is_done(struct collector *collector, int64_t timeout_nanoseconds);
