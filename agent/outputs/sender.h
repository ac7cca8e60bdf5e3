/* A thread that sends requests to the server, oldest first, from a bounded queue, and tries again
 * where that may help. What it drops is counted, and said in the log. */
#pragma once

#include "agent/session/session.h"

struct sender;

/* The thread never ends, so the sender is never freed, and it borrows the settings for good.
 * Returns NULL, having said why, if it cannot be started. */
struct sender *sender_start(struct agent *agent, const struct settings *settings);
/* Takes over the text's bytes. A text that has failed counts as dropped. */
void sender_take(struct sender *sender, struct text *body);
/* Waits for the queue to empty. All the waits on a server that stalls come to under two seconds. */
void sender_flush(struct sender *sender);
