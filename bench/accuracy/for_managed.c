/* What the managed workload calls, besides observer_run. */
#include <jitunwind.h>
#include <stdbool.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { LONGEST_NAME = 256 };

EXPORT int call_back(int (*callback)(int), int value)
{
    return callback(value) + 1;
}

struct names {
    char *next;
    const char *end;
};

static int add_name(void *argument, const struct jitunwind_frame *frame)
{
    struct names *names = argument;
    bool is_exact = frame->flags & JITUNWIND_FRAME_EXACT_PC;
    if (names->end - names->next > LONGEST_NAME &&
        jitunwind_lookup((const char *)frame->pc - !is_exact, NULL, names->next, LONGEST_NAME) == 0)
        names->next = stpcpy(strchr(names->next, '\0'), "\n");
    return 0;
}

/* The names of the registered frames, a line each. Returns whether the walk was complete. */
EXPORT int managed_frames(char *text, int size)
{
    struct names names = {text, text + size};
    const struct jitunwind_walk_options options = {
        .struct_size = sizeof options, .on_frame = add_name, .argument = &names};
    *text = '\0';
    return jitunwind_walk(&options) == JITUNWIND_END_COMPLETE;
}
