/* A thread that sends requests in order, from a bounded queue, and tries again where that may help.
 * What it drops is counted, and said in the log. */
#pragma once

#include "agent/settings/settings.h"

/* The settings are borrowed for good. */
void sender_start(const struct settings *settings);
/* Takes the text's bytes. One that has failed counts as dropped. */
void sender_take(struct text *body);
/* Waits for the queue to empty. All the waits on a server that stalls come to under two seconds. */
void sender_flush(void);

/* For later requests, in place of the settings' credentials. NULL is the same as empty. */
void sender_authenticate(const char *user, const char *password, const char *token);
