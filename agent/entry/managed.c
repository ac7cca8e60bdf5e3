/* What the Jitunwind package and its start-up hook call. Strings are UTF-8, and may be NULL. */
#include "agent/entry/entry.h"
#include "agent/entry/profiler.h"
#include "profile/model/limits.h"

/* An agent that was switched off stays in memory, but the runtime has let go of it. */
ENTRY int32_t jitunwind_agent_is_enabled(void)
{
    return the_agent.clr_profiler && the_agent.clr_profiler->clr.info;
}

/* The calling thread's blocks, by enum label_source, or NULL. */
ENTRY struct label_block *jitunwind_agent_label_blocks(void)
{
    struct label_context *context =
        entry_may_lock() ? thread_labels_current(&the_agent.labels) : NULL;
    return context ? context->blocks : NULL;
}

ENTRY const void *jitunwind_agent_span_marks(void)
{
    return (const void *)the_agent.labels.span_marks;
}

ENTRY void jitunwind_agent_rename_span(const char *id, const char *name)
{
    if (id && name && queue_wanted_kinds(&the_agent.queue))
        application_name_span(&the_agent.application, id, name);
}

ENTRY void jitunwind_agent_set_thread_label(const char *name, const char *value)
{
    if (entry_may_lock())
        thread_labels_set(&the_agent.labels, name, value);
}

ENTRY void jitunwind_agent_set_process_label(const char *name, const char *value)
{
    if (entry_may_lock())
        application_set_label(&the_agent.application, name, value);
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
    queue_pause(&the_agent.queue, kinds, is_paused);
}

ENTRY uint32_t jitunwind_agent_active_kinds(void)
{
    return queue_wanted_kinds(&the_agent.queue);
}

ENTRY void jitunwind_agent_authenticate(const char *user, const char *password, const char *token)
{
    if (entry_may_lock())
        application_set_credentials(&the_agent.application, user, password, token);
}

ENTRY uint64_t jitunwind_agent_health(uint32_t counter)
{
    return counter < HEALTH_COUNTERS ? health_read(&the_agent, counter) : 0;
}
