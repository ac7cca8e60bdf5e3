/* The processes in a profile, as its labels pid and process_name give them. */
#pragma once

#include "profile/model/profile.h"

struct process_share {
    const char *pid; /* these three borrow from the profile */
    const char *name;
    const char *hottest; /* the method with the most time of its own */
    double hottest_value;
    double value;
    bool has_stacks; /* and not only unsampled time */
};

struct process_shares VECTOR(struct process_share);

/* Returns one entry for each process, the largest first. The caller frees the vector. */
struct process_shares processes_list(const struct profile *profile);

/* Formats without labels would mix several processes' stacks. If there are several, this makes a
 * copy in which each stack has the root `[process: NAME PID]`, and returns true. The copy must be
 * cleared.
 */
bool processes_add_roots(const struct profile *profile, struct profile *copy);
