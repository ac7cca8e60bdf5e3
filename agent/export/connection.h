/* The socket to `jitunwind attach`; attach.h has the protocol. */
#pragma once

#include "util/text.h"

/* Returns false, having said why. */
bool connection_open(const char *path);
bool connection_is_open(void);
/* Whether the command has asked for the end, or has died. */
bool connection_has_ended(void);
void connection_send(const struct text *message);
void connection_close(void);
