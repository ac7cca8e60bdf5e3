/* The functions that the patched libunwind calls to step, to take a backtrace and to look up code.
 * They forward to the active instance. */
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

_Static_assert(sizeof(struct quick_step) == sizeof(unw_dyn_quick_frame_t) &&
                   sizeof(struct loaded_object) == sizeof(unw_dyn_object_t),
               "and so are these");

static int translate(int result)
{
    switch (result) {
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

JITUNWIND_API int _U_dyn_provider_step(unw_dyn_frame_t *frame, unw_word_t *vectors)
{
    const struct instance *instance = instance_get();
    return translate(instance ? instance->single_step((struct single_step *)frame, vectors)
                              : JITUNWIND_END_BUSY);
}

JITUNWIND_API int _U_dyn_provider_step_quickly(unw_dyn_quick_frame_t *frame)
{
    const struct instance *instance = instance_get();
    return instance ? instance->quick_step((struct quick_step *)frame) : NEEDS_SINGLE_STEP;
}

JITUNWIND_API int _U_dyn_provider_backtrace(const void *context, int use_prev_instr, void **buffer,
                                            int size)
{
    const struct instance *instance = instance_get();
    const struct start start = {.context = context, .is_return = use_prev_instr != 0};
    return instance ? instance->backtrace(&start, buffer, size) : 0;
}

JITUNWIND_API int _U_dyn_provider_backtrace_from(unw_word_t ip, unw_word_t sp, unw_word_t fp,
                                                 void **buffer, int size)
{
    const struct instance *instance = instance_get();
    const struct start start = {.pc = ip, .sp = sp, .fp = fp};
    return instance ? instance->backtrace(&start, buffer, size) : 0;
}

JITUNWIND_API int _U_dyn_provider_read(unw_word_t address, void *buffer, size_t size)
{
    return memory_read_checked(address, buffer, size) ? 0 : -UNW_EINVAL;
}

JITUNWIND_API int _U_dyn_provider_find_object(unw_word_t ip, unw_dyn_object_t *object)
{
    const struct instance *instance = instance_get();
    if (!instance)
        return -UNW_EUNSPEC;
    return instance->find_object(ip, (struct loaded_object *)object) ? 0 : -UNW_ENOINFO;
}

JITUNWIND_API int _U_dyn_provider_get_proc_name(unw_word_t ip, char *name, size_t size,
                                                unw_word_t *offset)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    if (jitunwind_lookup(memory_at(ip), &code, name, size) != 0 || code.name_length == 0)
        return -UNW_ENOINFO;
    if (offset)
        *offset = ip - code.start;
    return code.name_length < size ? 0 : -UNW_ENOMEM;
}
