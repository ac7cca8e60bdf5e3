#include "profile/model/unsampled.h"

const char *unsampled_frame(enum unsampled_cause cause)
{
    static const char *const names[UNSAMPLED_CAUSES] = {
        [UNSAMPLED_START_UP] = "[unsampled: start-up]",
        [UNSAMPLED_PROFILER] = "[unsampled: profiler]",
        [UNSAMPLED_END] = "[unsampled: end]",
        [UNSAMPLED_SMALL_STACK] = "[unsampled: small stack]",
        [UNSAMPLED_UNKNOWN_STACK] = "[unsampled: unknown stack]",
        [UNSAMPLED_NO_TIMER] = "[unsampled: no timer]",
        [UNSAMPLED_SIGNAL_BLOCKED] = "[unsampled: signal blocked]",
        [UNSAMPLED_SIGNAL_TAKEN] = "[unsampled: signal taken]",
        [UNSAMPLED_KERNEL] = "[unsampled: kernel]",
        [UNSAMPLED_SHORT_THREAD] = "[unsampled: short thread]",
        [UNSAMPLED_NO_AGENT] = "[unsampled: no agent]",
        [UNSAMPLED_SHORT_PROCESS] = "[unsampled: short process]"};
    return names[cause];
}
