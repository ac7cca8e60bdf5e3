/* What the patched libunwind calls, to find registered methods in its dynamic registry. */
#define UNW_LOCAL_ONLY
#include "api/instance.h"

#include <libunwind.h>

#define SAME_PLACE(ours, theirs)                                                                   \
    (offsetof(struct single_step, ours) == offsetof(unw_dyn_frame_t, theirs))

_Static_assert(sizeof(struct single_step) == sizeof(unw_dyn_frame_t) && SAME_PLACE(pc, ip) &&
                   SAME_PLACE(sp, sp) && SAME_PLACE(return_slot, ip_addr) &&
                   SAME_PLACE(context, context_addr) && SAME_PLACE(is_return, use_prev_instr) &&
                   SAME_PLACE(known, known) && SAME_PLACE(in_memory, in_memory) &&
                   SAME_PLACE(value, reg),
               "a frame is passed on as it is");

JITUNWIND_API int _U_dyn_provider_step(unw_dyn_frame_t *frame)
{
    const struct instance *instance = instance_get();
    switch (instance ? instance->single_step((struct single_step *)frame) : JITUNWIND_END_BUSY) {
    case STEPPED:
        return 1;
    case JITUNWIND_END_COMPLETE:
        return 0;
    case JITUNWIND_END_NO_RULE:
        return -UNW_ENOINFO;
    case JITUNWIND_END_BAD_RETURN:
        return -UNW_EINVALIDIP;
    case JITUNWIND_END_BAD_STACK:
        return -UNW_EBADFRAME;
    case JITUNWIND_END_UNKNOWN_REGISTER:
        return -UNW_EBADREG;
    default:
        return -UNW_ENOMEM;
    }
}

JITUNWIND_API int _U_dyn_provider_backtrace(const void *context, int use_prev_instr, int skip,
                                            void **buffer, int size)
{
    const struct instance *instance = instance_get();
    const struct start start = {.context = context, .is_return = use_prev_instr != 0};
    return instance ? instance->backtrace(&start, skip, buffer, size) : 0;
}
