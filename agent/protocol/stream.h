/* The stream of windows that an agent sends to `jitunwind record` or `jitunwind attach`.
 *
 * The agent connects to the Unix socket that JITUNWIND_COLLECTOR names, and sends a status when
 * sampling has begun. Twice a second it then sends the window that has just closed: a profile for
 * each type, the final names of spans, and a status. When the command shuts down its side of the
 * socket, the agent sends a last window and stops. Both sides are of one version and one machine.
 */
#pragma once

#include "profile/model/limits.h"
#include "profile/model/profile.h"

/* Every agent that speaks this protocol holds this text, so the command can refuse any other. */
#define STREAM_PROTOCOL "jitunwind stream 1"

enum { LONGEST_PROCESS_NAME = 256, LARGEST_STREAM_MESSAGE = 1 << 30 };

enum message_kind {
    MESSAGE_STATUS,     /* a struct window_status */
    MESSAGE_SPAN_NAMES, /* a list, as of labels, of span ids and names */
    MESSAGE_PROFILE,    /* plus an enum profile_kind: a pprof, not compressed */
};

struct message_header {
    uint32_t kind;
    uint32_t size; /* of what follows */
};

/* The counts are those since the previous status. */
struct window_status {
    char protocol[24];
    char process_name[LONGEST_PROCESS_NAME];
    int64_t pid; /* in the process's own namespace */
    uint64_t limits[LIMIT_COUNT];
    struct profile_facts facts[PROFILE_KINDS];
};
