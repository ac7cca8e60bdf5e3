/* The agent's end of the stream of windows; stream.h has the protocol. Once the session has
 * started, only the worker uses it. */
#pragma once

#include "profile/model/window.h"

/* Returns 0 or an errno. */
int connection_open(const char *path);
/* From any thread. */
bool connection_is_open(void);
/* Whether the command has asked for the end, or has died. */
bool connection_has_ended(void);

/* These two never wait. What the socket has no room for is kept for connection_flush. */
void connection_send_status(const struct window *window);
void connection_send_window(const struct window *window);
/* Sends what is kept, for up to that long. Returns whether nothing is left. */
bool connection_flush(int64_t nanoseconds);
void connection_close(void);
