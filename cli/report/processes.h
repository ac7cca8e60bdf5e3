/* Splits a profile by process, according to its labels pid and process_name. */
#pragma once

#include "profile/model/profile.h"

struct process_share {
    const char *pid; /* the three strings point into the profile */
    const char *name;
    const char *hottest; /* the method with the largest self value */
    double hottest_value;
    double value;
    bool has_stacks; /* false if all of its time is unsampled */
};

struct process_shares VECTOR(struct process_share);

/* Returns one entry for each process, the largest first. The caller frees the vector. */
struct process_shares processes_list(const struct profile *profile);

/* A format without labels would mix the stacks of different processes. If the profile has several,
 * this makes a copy in which each stack has the root frame `[process: NAME PID]`, and returns true.
 * The caller must clear the copy in either case. */
bool processes_add_roots(const struct profile *profile, struct profile *copy);
