/* Putting together a sample's labels, from the settings, its thread and the process. For the
 * worker.
 */
#pragma once

#include "agent/session/session.h"

/* The settings' labels come first. thread_state and context may be NULL. Unless has_ids is set, the
 * ids of the span and the trace are left out. */
void sample_labels_add(const struct session *session, struct text *list, const char *thread_state,
                       const struct labels_copy *context, bool has_ids);

/* Then adds the thread's id and name, if the settings ask for them and the id is not 0. The name is
 * the one that the kernel has. */
void sample_labels_add_thread(const struct session *session, struct text *list, pid_t id,
                              const char *name);
