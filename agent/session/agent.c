#include "agent/session/agent.h"

struct agent the_agent = {.session_lock = PTHREAD_MUTEX_INITIALIZER,
                          .code.lock = PTHREAD_MUTEX_INITIALIZER,
                          .labels.lock = PTHREAD_MUTEX_INITIALIZER,
                          .application.lock = PTHREAD_MUTEX_INITIALIZER};
