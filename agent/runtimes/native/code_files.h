/* Finds the perf map and the jitdump of this process, and keeps the registry up with them. */
#pragma once

#include "agent/protocol/preload.h"
#include "agent/runtimes/native/mappings.h"

#include <jitunwind.h>
#include <stdbool.h>

/* Start from {.link = ...}. */
struct code_files {
    const struct preload_link *link;
    struct jitunwind_file *jitdump; /* each of these is NULL until its file has been found */
    struct jitunwind_file *perf_map;
    struct mappings mappings;
    bool has_changed;
    /* These are monotonic times. */
    int64_t last_request;
    int64_t requests_paid_at;
};

/* Registers what has been added to the files. Returns whether any code has been registered since
 * the last call. */
bool code_files_read(struct code_files *files);
/* A sample has code that no file has described so far. This looks harder for a description. */
void code_files_search(struct code_files *files);
/* Unregisters the files' code. */
void code_files_close(struct code_files *files);
