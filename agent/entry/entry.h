#pragma once

/* For a function that agent.map exports. */
#define ENTRY __attribute__((visibility("default")))

/* Lets Pyroscope's package find this copy of the agent by name, whatever LD_LIBRARY_PATH holds. */
void pyroscope_claim_names(void);
