/* Tracks the processes that `record` has started, directly or not, and the CPU time that the kernel
 * has counted for them. That reveals the time which no agent has sampled. A zeroed tree is
 * empty. */
#pragma once

#include "cli/collect/merged.h"

struct pids VECTOR(pid_t);

struct tree {
    struct VECTOR(struct member) members;
    struct pids unrelated; /* all other processes at the last scan, sorted by id */
    int64_t cpu_of_reaped; /* the CPU time of the children that live members have reaped */
};

/* Makes this process the parent of its orphaned descendants, so that they stay in the tree. Call it
 * before starting any child. */
void tree_start(void);
/* Finds new members in /proc, and reads each member's CPU time. That cannot be read once a process
 * has been reaped, so scan before reaping. */
void tree_scan(struct tree *tree, const struct merged *merged);
/* Adds to the CPU profile the time that the tree has used and no agent has accounted for. */
void tree_add_unsampled(const struct tree *tree, const struct merged *merged,
                        struct snapshot *snapshot);
/* Whether any process has been seen to run .NET code without the agent. */
bool tree_has_unprofiled(const struct tree *tree);
/* Warns about each process that ran .NET code without the agent. */
void tree_report_unprofiled(const struct tree *tree, const struct merged *merged);
void tree_free(struct tree *tree);
