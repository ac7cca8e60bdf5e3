/* The labels that a sample gets, from the settings, its thread and the process. */
#pragma once

#include "agent/session/thread_labels.h"
#include "agent/settings/settings.h"

/* For the worker. Those of the settings come first. thread_state and context may be NULL. */
void sample_labels_add(struct text *list, const struct settings *settings, const char *thread_state,
                       const struct context_copy *context, bool has_ids);

/* From any thread. A value that is NULL or empty removes the label. */
void sample_labels_set_for_process(const char *name, const char *value);

/* For the worker, after sample_labels_add. It adds nothing unless the settings ask for it, or if
 * the id is 0. The name is the kernel's. */
void sample_labels_add_thread(struct text *list, const struct settings *settings, pid_t id,
                              const char *name);
