/* The windows of every process that is being profiled, added up. stream.h has their protocol. */
#pragma once

#include "agent/protocol/stream.h"
#include "agent/settings/settings.h"
#include "base/span.h"
#include "profile/model/span_names.h"
#include "profile/model/unsampled.h"
#include "profile/model/window.h"

#include <sys/types.h>

struct merged_process {
    pid_t pid; /* as we number it, or else as it does */
    char name[LONGEST_PROCESS_NAME];
    double cpu_covered; /* nanoseconds that its windows account for, pauses too */
    struct text heap;   /* its latest live heap, as a pprof */
};

/* It points into itself, so it must not be moved. */
struct merged {
    struct window window; /* each stack's first label has no name, and numbers its process */
    struct VECTOR(struct merged_process) processes;
    struct span_names span_names;
    bool has_started; /* some agent has said that it is sampling */
};

/* A copy for writing, whose samples have the labels pid and process_name. */
struct snapshot {
    struct window window;
};

/* It takes the types of profile, the rates and the limit on memory from the settings. */
void merged_start(struct merged *merged, const struct settings *settings);
void merged_free(struct merged *merged);

/* A pid of 0 is unknown. Returns the process's number, or -1 if memory ran out. */
int merged_add_process(struct merged *merged, pid_t pid);

/* Takes the whole messages at the start of a process's bytes, and moves past them. Returns false if
 * the bytes are not of the protocol. */
bool merged_take(struct merged *merged, size_t process, struct span *bytes);

/* The snapshot must not be moved, and its window must be freed. */
void merged_snapshot(struct merged *merged, struct snapshot *snapshot);
/* Adds CPU time that has no stack. The process may be NULL. */
void snapshot_add_unsampled(struct snapshot *snapshot, const struct merged_process *process,
                            enum unsampled_cause cause, double nanoseconds);
