/* Dispatches validation and rule lookup to the format that a method uses. */
#include "formats/formats.h"

#include "formats/eh_frame.h"

#include <errno.h>

static bool is_valid(const struct function *function)
{
    switch (function->format) {
    case JITUNWIND_ARM64_XDATA:
        return arm64_xdata_is_valid(function);
    case JITUNWIND_X64_UNWIND_INFO:
        return x64_unwind_info_is_valid(function);
    case JITUNWIND_EH_FRAME:
        return eh_frame_is_valid(function);
    case JITUNWIND_ANALYZE:
        break;
    }
    return true;
}

int format_open(const struct arch *arch, const struct jitunwind_method *method, uint64_t start,
                struct function *function, struct reader *info)
{
    enum jitunwind_format format = method->format;
    size_t info_size = format == JITUNWIND_ANALYZE ? 0 : method->info_size;
    uint64_t info_address = method->info_address ? method->info_address : (uintptr_t)method->info;
    if (method->flags != 0 || (unsigned)format > JITUNWIND_EH_FRAME || !method->code ||
        start + method->code_size <= start || (format != JITUNWIND_ANALYZE && !method->info) ||
        info_size > UINT32_MAX || info_address + info_size < info_address)
        return -EINVAL;
    if (format != JITUNWIND_ANALYZE && format != JITUNWIND_EH_FRAME &&
        format != arch->native_format)
        return -ENOTSUP;
    *info = reader_over_bytes(method->info, info_address, info_size, info->budget);
    *function = (struct function){.arch = arch,
                                  .format = format,
                                  .start = start,
                                  .end = start + method->code_size,
                                  .info = info,
                                  .info_address = info_address,
                                  .base = method->base};
    return is_valid(function) ? 0 : -EBADMSG;
}

bool format_rule(const struct function *function, struct reader *code, struct position position,
                 struct jitunwind_rule *rule)
{
    switch (function->format) {
    case JITUNWIND_ARM64_XDATA:
        return arm64_xdata_rule(function, position, rule);
    case JITUNWIND_X64_UNWIND_INFO:
        return x64_unwind_info_rule(function, code, position, rule);
    case JITUNWIND_EH_FRAME:
        return eh_frame_rule(function, position, rule);
    case JITUNWIND_ANALYZE:
        break;
    }
    return false;
}
