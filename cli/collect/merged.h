/* Adds up the windows that the agents send, from all profiled processes. agent/protocol/stream.h
 * describes their messages. */
#pragma once

#include "agent/protocol/stream.h"
#include "agent/settings/settings.h"
#include "base/span.h"
#include "profile/model/span_names.h"
#include "profile/model/unsampled.h"
#include "profile/model/window.h"

#include <sys/types.h>

struct merged_process {
    pid_t pid; /* in our PID namespace if it is known there, or else in its own */
    char name[LONGEST_PROCESS_NAME];
    double cpu_covered; /* the CPU nanoseconds that its windows account for, with pauses */
    /* What earlier sessions in this process have covered, as before an exec. The agent cannot know
     * that, and reports it as start-up time. */
    double cpu_covered_before;
    struct interval seen; /* from the first to the last sign that it was running */
    struct text heap;     /* its latest heap profile, as a pprof */
};

/* This struct points into itself, so it must not be moved. */
struct merged {
    /* Each stack's first label has an empty name, and an index into `processes` as its value. */
    struct window window;
    struct VECTOR(struct merged_process) processes;
    struct span_names span_names;
    unsigned kinds_taken; /* the types of profile that at least one agent takes */
    bool has_started;     /* at least one agent has reported that it is sampling */
};

/* A copy of the merged profiles that is ready to write. Its samples have the labels pid and
 * process_name. */
struct snapshot {
    struct window window;
};

/* The settings give the types of profile, the sampling rates and the limit on memory. */
void merged_start(struct merged *merged, const struct settings *settings);
void merged_free(struct merged *merged);

/* Returns the new process's index, or -1 if memory ran out. `pid` is 0 if it is unknown. */
int merged_add_process(struct merged *merged, pid_t pid);
/* Returns the latest process with that id from which an agent has connected, or NULL. */
const struct merged_process *merged_find(const struct merged *merged, pid_t pid);

/* Notes that a process is running now. */
void merged_note_running(struct merged_process *process);

/* Merges the whole messages at the start of the bytes from a process, and moves `bytes` past them.
 * Returns false if the bytes do not follow the protocol. */
bool merged_take(struct merged *merged, size_t process, struct span *bytes);

/* The caller must not move the snapshot, and must free its window. */
void merged_snapshot(struct merged *merged, struct snapshot *snapshot);
/* Adds CPU time that has no stack, under the frame for its cause. The time at a process's end goes
 * where the process was last seen, and other time is spread over its life. `process` may be NULL,
 * which stands for the whole run. */
void snapshot_add_unsampled(struct snapshot *snapshot, const struct merged_process *process,
                            enum unsampled_cause cause, double nanoseconds);
