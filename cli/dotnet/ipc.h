/* A client for the .NET diagnostics protocol, in which each connection to a process's socket
 * carries one command and its reply. The source is documentation/design-docs/ipc-protocol.md in
 * dotnet/diagnostics. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

/* The high byte is the command set, and the low byte is the command. */
enum ipc_command {
    IPC_ATTACH_PROFILER = 0x0301,
    IPC_PROCESS_ENVIRONMENT = 0x0402,
    IPC_PROCESS_INFO2 = 0x0404,
    IPC_PROCESS_INFO3 = 0x0408,
};

struct ipc_reply {
    struct text payload;
    struct text continuation; /* data after the reply; only IPC_PROCESS_ENVIRONMENT has any */
    uint32_t refusal;         /* an HRESULT, if the error is EREMOTEIO */
    pid_t peer;               /* the process's id in our PID namespace, or 0 if it is outside */
};

/* Sends a command and waits for its reply, which the caller must free. Returns 0 or an errno:
 * ECONNREFUSED for a stale socket, ETIMEDOUT, EPROTO for a malformed reply, or EREMOTEIO if the
 * runtime refused the command. */
int ipc_request(const char *socket_path, enum ipc_command command, struct span payload,
                int timeout_milliseconds, struct ipc_reply *reply);
void ipc_reply_free(struct ipc_reply *reply);

/* Converts the counted UTF-16 string at the start of a payload to UTF-8, appends it, and moves past
 * it. Returns false if it is cut short. */
bool ipc_take_string(struct span *payload, struct text *string);
/* Appends a string to a payload in that form. Invalid UTF-8 is replaced with U+FFFD. */
void ipc_add_string(struct text *payload, const char *string);
