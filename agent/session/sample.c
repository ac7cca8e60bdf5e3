#include "agent/session/sample.h"

#include "agent/session/agent.h"
#include "base/clock.h"

#include <sys/prctl.h>

struct sample *sample_begin(struct agent *agent, enum profile_kind kind, double first,
                            double second)
{
    struct sample *sample = queue_claim(&agent->queue, kind, first, second);
    if (!sample)
        return NULL;
    sample->time = agent->keeps_times ? now(CLOCK_MONOTONIC) : 0;
    thread_labels_copy_current(&agent->labels, &sample->labels);
    return sample;
}

void sample_walk(const struct agent *agent, struct sample *sample,
                 struct jitunwind_walk_options *options)
{
    struct jitunwind_stack stack = {sizeof stack, sample->pcs, sample->frame_flags, DEEPEST_STACK,
                                    0};
    options->struct_size = sizeof *options;
    sample->removals = code_history_removals(&agent->code);
    sample->end = (enum jitunwind_end)jitunwind_capture(options, &stack);
    sample->depth = stack.depth;
    sample->landmark_count = 0;
    sample->lacks_callees = false;
    sample->activity = (struct thread_activity){0};
    sample->async.is_present = false;
    struct runtime *runtime = agent->async_runtime;
    if (runtime && agent->async_kinds & KIND_BIT(sample->kind))
        runtime->trace_async_callers(runtime, sample, options);
}

uint32_t sample_first_managed(const struct sample *sample)
{
    uint32_t index = 0;
    while (index < sample->depth && !(sample->frame_flags[index] & JITUNWIND_FRAME_REGISTERED))
        index++;
    return index;
}

bool sample_needs_thread_name(const struct agent *agent, const struct sample *sample)
{
    return agent->labels_threads || sample_first_managed(sample) == sample->depth;
}

void sample_note_thread(const struct agent *agent, struct sample *sample)
{
    sample->thread = current_thread_id();
    sample->activity = activity_of_this_thread(&agent->activity);
    if (sample_needs_thread_name(agent, sample))
        prctl(PR_GET_NAME, sample->thread_name);
}
