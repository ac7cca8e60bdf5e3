/* Choosing a session's samplers and outputs from its settings. A new one of either is added here.
 */
#pragma once

#include "agent/session/session.h"

/* Adds those that it lacks, so the worker may call this again when the settings have changed.
 * Returns false, having said why, if one cannot be added. */
bool assemble(struct session *session, bool is_whole_life);
/* Adds them, and starts the session. A failure is logged and destroys the session, and the
 * application runs on. is_whole_life is false for an attach. */
void assemble_and_start(struct session *session, bool is_whole_life);
