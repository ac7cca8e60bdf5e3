/* The protocol by which an agent sends profiles to `jitunwind record` or `jitunwind attach`. A
 * window is the samples of one short stretch of time.
 *
 * The agent connects to the Unix socket that JITUNWIND_COLLECTOR names, and sends a status when
 * sampling has begun. Twice a second it then sends the window that has just closed: a profile for
 * each type, with the samples' times, then the garbage collector's pauses, the final names of
 * spans, and a status. When the command shuts down its side of the socket, the agent sends a last
 * window and stops.
 *
 * Each message is a struct message_header and then its content. Both sides are of the same version
 * and run on the same machine, so structs are sent as they lie in memory. */
#pragma once

#include "profile/model/limits.h"
#include "profile/model/profile.h"

/* Every agent that speaks this protocol has this string in its file, so the command can refuse an
 * agent of another version before it is loaded. */
#define STREAM_PROTOCOL "jitunwind stream 4"

enum { LONGEST_PROCESS_NAME = 256, LARGEST_STREAM_MESSAGE = 1 << 30 };

enum message_kind {
    MESSAGE_STATUS,     /* a struct window_status */
    MESSAGE_SPAN_NAMES, /* span ids and their names, in the form of labels.h */
    MESSAGE_PAUSES,     /* an array of struct pause */
    MESSAGE_PROFILE,    /* plus an enum profile_kind: an uncompressed pprof */
};

struct message_header {
    uint32_t kind;
    uint32_t size; /* the size of the content that follows */
};

/* The counts cover the time since the previous status. */
struct window_status {
    char protocol[24];
    char process_name[LONGEST_PROCESS_NAME];
    int64_t pid;    /* as seen in the process's own PID namespace */
    uint64_t kinds; /* the types of profile that it takes, as a mask of KIND_BITs */
    uint64_t limits[LIMIT_COUNT];
    struct profile_facts facts[PROFILE_KINDS];
};
