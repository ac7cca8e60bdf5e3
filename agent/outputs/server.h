/* The output for a Pyroscope server, which gets each profile of each period as a series. */
#pragma once

#include "agent/session/session.h"

/* Returns false, having said why, if there is no memory. */
bool server_add(struct session *session);
