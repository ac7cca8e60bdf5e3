/* The command's descendants, and the CPU time that the kernel has counted for them. Start from {0}.
 */
#pragma once

#include "cli/collect/merged.h"

struct pids VECTOR(pid_t);

struct tree {
    struct VECTOR(struct member) members;
    struct pids strangers; /* the other processes at the last scan, by ascending id */
    int64_t cpu_of_reaped; /* by the members that were alive at the last scan */
};

/* Keeps orphans in the tree, by becoming their parent. Call it before starting any child. */
void tree_start(void);
/* A process's last reading is the one before it is reaped, so scan first. */
void tree_scan(struct tree *tree, const struct merged *merged);
/* Adds to the CPU profile what the tree has used and no agent has accounted for. */
void tree_add_unsampled(const struct tree *tree, const struct merged *merged,
                        struct snapshot *snapshot);
/* Says which processes ran .NET code with no agent. */
void tree_report_unprofiled(const struct tree *tree, const struct merged *merged);
void tree_free(struct tree *tree);
