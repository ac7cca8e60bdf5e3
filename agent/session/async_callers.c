#include "agent/session/async_callers.h"

#include "agent/session/session.h"

#include <string.h>

static bool has_frame(const struct catalog *catalog, const uint32_t *locations, size_t depth,
                      const char *prefix)
{
    for (size_t i = 0; prefix && i < depth && locations[i]; i++) {
        if (strncmp(catalog_stable_name(catalog, locations[i]), prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

size_t async_callers_locate(struct session *session, const struct sample *sample, uint32_t first,
                            uint32_t *locations, bool *is_replaced)
{
    struct catalog *catalog = &session->window.catalog;
    struct runtime *runtime = session->agent->async_runtime;
    struct async_callers callers = {0};
    if (runtime)
        runtime->name_async_callers(runtime, sample, &callers);
    *is_replaced = callers.kept_frames > first;
    size_t depth = frames_locate_between(
        session, sample, first, *is_replaced ? callers.kept_frames : sample->depth, locations);
    enum async_end end = *is_replaced ? callers.end : ASYNC_WHOLE;
    if (has_frame(catalog, locations, depth, callers.unfollowed_dispatcher))
        end = ASYNC_NOT_FOLLOWED;
    if (*is_replaced) {
        for (uint32_t i = 0; i < callers.count; i++)
            locations[depth++] = catalog_location(catalog, 0, 0, callers.names[i], "");
        locations[depth++] = catalog_location(catalog, 0, 0, "[async]", "");
    }
    if (end == ASYNC_TRUNCATED)
        locations[depth++] =
            catalog_incomplete(catalog, jitunwind_end_name(JITUNWIND_END_TRUNCATED));
    else if (end == ASYNC_NOT_FOLLOWED)
        locations[depth++] = catalog_location(catalog, 0, 0, "[runtime async: not followed]", "");
    return depth;
}
