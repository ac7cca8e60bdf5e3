/* The .NET diagnostics protocol: one command and its reply on each connection to a socket.
 * See documentation/design-docs/ipc-protocol.md in dotnet/diagnostics. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

/* The command set, then the command. */
enum ipc_command {
    IPC_ATTACH_PROFILER = 0x0301,
    IPC_PROCESS_ENVIRONMENT = 0x0402,
    IPC_PROCESS_INFO2 = 0x0404,
    IPC_PROCESS_INFO3 = 0x0408,
};

struct ipc_reply {
    struct text payload;      /* the caller frees it */
    struct text continuation; /* likewise; only IPC_PROCESS_ENVIRONMENT has one */
    uint32_t refusal;         /* an HRESULT, if the error is EREMOTEIO */
    pid_t peer;               /* as we number it, or 0 if it is outside our PID namespace */
};

/* Returns 0 or an errno: ECONNREFUSED for a stale socket, ETIMEDOUT, EPROTO for what is not a
 * reply, or EREMOTEIO if the runtime refused. */
int ipc_request(const char *socket_path, enum ipc_command command, struct span payload,
                int timeout_milliseconds, struct ipc_reply *reply);
void ipc_reply_free(struct ipc_reply *reply);

/* Adds the string at the start of a payload as UTF-8, and moves past it. */
bool ipc_take_string(struct span *payload, struct text *string);
/* The reverse. What is not UTF-8 is replaced. */
void ipc_add_string(struct text *payload, const char *string);
