/* What the Jitunwind package and its start-up hook call. Strings are UTF-8, and may be NULL. */
#include "agent/entry/entry.h"
#include "agent/outputs/sender.h"
#include "agent/session/own_threads.h"
#include "agent/session/queue.h"
#include "agent/session/sample_labels.h"
#include "agent/session/spans.h"
#include "profile/model/limits.h"

/* The calling thread's blocks, by enum label_source, or NULL. */
ENTRY struct label_block *jitunwind_agent_label_blocks(void)
{
    struct context *context = context_current();
    return context ? context->blocks : NULL;
}

ENTRY const void *jitunwind_agent_span_marks(void)
{
    return (const void *)span_marks;
}

ENTRY void jitunwind_agent_rename_span(const char *id, const char *name)
{
    if (id && name && samples_wanted())
        spans_rename(id, name);
}

ENTRY void jitunwind_agent_set_thread_label(const char *name, const char *value)
{
    context_set_label(name, value);
}

ENTRY void jitunwind_agent_set_process_label(const char *name, const char *value)
{
    if (!is_forked_child)
        sample_labels_set_for_process(name, value);
}

ENTRY void jitunwind_agent_label_left_out(const char *name)
{
    limits_count(LIMIT_LABELS, 1);
    LOG_ONCE(LOG_WARN, "a scope's labels are over %d bytes; leaving out %s", LABEL_BLOCK_BYTES,
             name ? name : "one");
}

/* The bits are those of KIND_BIT. */
ENTRY void jitunwind_agent_pause(uint32_t kinds, int32_t is_paused)
{
    samples_pause(kinds, is_paused);
}

ENTRY uint32_t jitunwind_agent_active_kinds(void)
{
    return samples_wanted();
}

ENTRY void jitunwind_agent_authenticate(const char *user, const char *password, const char *token)
{
    sender_authenticate(user, password, token);
}
