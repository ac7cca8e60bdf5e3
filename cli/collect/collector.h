/* The command's end of the agents' sockets. */
#pragma once

#include "cli/collect/merged.h"

struct agent_connection {
    int socket;
    size_t process;     /* an index into merged.processes */
    struct text unread; /* the start of a message whose end has not arrived */
};

/* It must not be moved. */
struct collector {
    struct merged merged;
    int listener; /* or -1 */
    struct VECTOR(struct agent_connection) connections;
    int64_t started_at; /* by the monotonic clock, when the first agent began; 0 until then */
    int64_t asked_at;   /* when the agents were asked to end, or were last heard after that */
};

void collector_start(struct collector *collector, const struct settings *settings);
void collector_free(struct collector *collector);

/* Listens on a new socket in a folder, whatever the length of its path, and adds the socket's name.
 * Nobody can guess the name, or learn it without listing the folder. Returns 0 or an errno. */
int collector_listen(struct collector *collector, int folder, unsigned mode, struct text *name);
/* Takes the connections that are waiting, and closes the listener. Returns how many are open. */
size_t collector_stop_listening(struct collector *collector);

/* Waits for up to that long, or until another descriptor is readable, and takes what has come. That
 * descriptor may be -1. */
void collector_wait(struct collector *collector, int64_t nanoseconds, int other);
/* Asks every agent for its last window. Later calls do nothing. */
void collector_ask_to_end(struct collector *collector);
/* Whether it listens no longer and every agent has gone, or has been silent for that long since it
 * was asked to end. It says which have been silent. */
bool collector_is_done(struct collector *collector, int64_t patience_nanoseconds);
