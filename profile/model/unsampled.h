/* Why some CPU time that is known to have been spent has no stack. */
#pragma once

enum unsampled_cause {
    /* No sampler inside the process could have seen these three. */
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

    /* The command finds these two. */
    UNSAMPLED_NO_AGENT,
    UNSAMPLED_SHORT_PROCESS,
    UNSAMPLED_CAUSES
};

/* The name of the frame that stands for a cause. */
const char *unsampled_frame(enum unsampled_cause cause);
