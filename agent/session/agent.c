#include "agent/session/agent.h"

#include "base/huge_pages.h"

struct agent the_agent = {.session_lock = PTHREAD_MUTEX_INITIALIZER,
                          .code.lock = PTHREAD_MUTEX_INITIALIZER,
                          .labels.lock = PTHREAD_MUTEX_INITIALIZER,
                          .application.lock = PTHREAD_MUTEX_INITIALIZER};

/* Most of the agent is the queue, whose later slots are used only under a backlog. This must come
 * before the first write. */
__attribute__((constructor)) static void keep_pages_small(void)
{
    huge_pages_avoid(&the_agent, sizeof the_agent);
}
