#include "agent/session/async_callers.h"

#include "agent/session/session.h"

size_t async_callers_locate(struct session *session, const struct sample *sample, uint32_t first,
                            uint32_t *locations, bool *is_replaced)
{
    *is_replaced = false;
    return frames_locate(session, sample, first, locations);
}
