/* The reasons why CPU time that is known to have been spent may have no stack. Each appears in a
 * profile as a frame `[unsampled: CAUSE]`. */
#pragma once

enum unsampled_cause {
    /* No sampler inside the process could have seen these three. They must stay first. */
    UNSAMPLED_START_UP,
    UNSAMPLED_PROFILER,
    UNSAMPLED_END,

    UNSAMPLED_SMALL_STACK,
    UNSAMPLED_UNKNOWN_STACK,
    UNSAMPLED_NO_TIMER,
    UNSAMPLED_SIGNAL_BLOCKED,
    UNSAMPLED_SIGNAL_TAKEN,
    UNSAMPLED_KERNEL,
    UNSAMPLED_SHORT_THREAD,

    /* Only the command can detect these two. */
    UNSAMPLED_NO_AGENT,
    UNSAMPLED_SHORT_PROCESS,
    UNSAMPLED_CAUSES
};

/* Returns the name of the frame that stands for a cause. */
const char *unsampled_frame(enum unsampled_cause cause);
