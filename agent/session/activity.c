#include "agent/session/activity.h"

void activity_start(struct activity *activity)
{
    if (!activity->has_key)
        activity->has_key = pthread_key_create(&activity->compiled_key, NULL) == 0;
}

void activity_set_compiled(struct activity *activity, uint64_t method)
{
    if (activity->has_key)
        (void)pthread_setspecific(activity->compiled_key, (const void *)(uintptr_t)method);
}

void activity_count_unload(struct activity *activity, uint64_t method)
{
    if (method)
        activity->method_unloads[method % UNLOAD_COUNTERS]++;
    else
        activity->module_unloads++;
}

uint32_t activity_unloads(const struct activity *activity, uint64_t method)
{
    return activity->module_unloads + activity->method_unloads[method % UNLOAD_COUNTERS];
}

struct thread_activity activity_of_this_thread(const struct activity *activity)
{
    uint64_t compiled =
        activity->has_key ? (uintptr_t)pthread_getspecific(activity->compiled_key) : 0;
    return (struct thread_activity){compiled, activity_unloads(activity, compiled),
                                    activity->collector == (uintptr_t)pthread_self()};
}
