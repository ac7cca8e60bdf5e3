/* The agent as a guest in a process that was already running; attach.h has the protocol. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "agent/settings/settings.h"

/* Reads a request, and connects to the command. One guest session runs at a time. */
hresult guest_accept(const char *data, size_t size);
/* Starts the session, once callbacks are on. The settings are those for registering methods. */
void guest_begin(const struct settings *settings);
