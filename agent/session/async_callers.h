/* Showing the methods that await a resumed async method as its callers. The runtime notes them in
 * the sample when it is taken, and names them later. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_AWAITING_METHODS = 128, MOST_ASYNC_FRAMES = MOST_AWAITING_METHODS + 2 };
enum { ASYNC_TRACE_WORDS = 1344 };

struct sample;
struct session;

/* What the runtime's trace_async_callers leaves in a sample. Only the runtime knows its form. */
struct async_trace {
    bool is_present;
    uint64_t words[ASYNC_TRACE_WORDS];
};

enum async_end {
    ASYNC_WHOLE,
    ASYNC_TRUNCATED,    /* there are more awaiting methods than fit */
    ASYNC_NOT_FOLLOWED, /* there are more, of a kind that the agent cannot read */
};

/* What the runtime's name_async_callers makes of that. It starts as zero. */
struct async_callers {
    /* How many of the sample's frames stay, from the innermost. With 0, the physical stack is kept,
     * and the next three members mean nothing. */
    uint32_t kept_frames;
    enum async_end end;
    uint32_t count;
    const char *names[MOST_AWAITING_METHODS]; /* innermost first; valid until the next call */
    /* Optional: how the names start of frames that resume methods whose callers cannot be read. */
    const char *unfollowed_dispatcher;
};

/* For the worker. It locates the frames from `first` outwards, but a resumed method gets the
 * awaiting methods as its callers, which may add MOST_ASYNC_FRAMES locations. Sets *is_replaced if
 * they have taken the place of the physical callers. */
size_t async_callers_locate(struct session *session, const struct sample *sample, uint32_t first,
                            uint32_t *locations, bool *is_replaced);
