/* What the files that export the agent's functions share. */
#pragma once

#include "agent/session/agent.h"

/* Marks a function that agent.map exports. */
#define ENTRY __attribute__((visibility("default")))

/* In the child of a fork, the application's calls must not wait for one of the agent's locks. */
static inline bool entry_may_lock(void)
{
    return !the_agent.is_forked_child;
}

/* Lets Pyroscope's package find this copy of the agent by name, whatever LD_LIBRARY_PATH holds. */
void pyroscope_claim_names(void);
