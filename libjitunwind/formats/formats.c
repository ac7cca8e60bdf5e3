/* Dispatches validation and rule lookup to the format that a method uses. */
#include "formats/formats.h"

#include "formats/eh_frame.h"
#include "os/struct_size.h"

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
    case JITUNWIND_FRAME_POINTERS:
        break;
    }
    return true;
}

static bool are_flags_valid(const struct arch *arch, const struct jitunwind_method *method)
{
    uint8_t number = format_stack_register(method);
    return (method->flags & ~(uint32_t)PLAIN_CODE_FLAGS) == JITUNWIND_CODE_STACK_REGISTER(number) &&
           (!number || (!arch->call_push && method->format == JITUNWIND_ANALYZE &&
                        number >= ARM64_X19 && number < ARM64_FP));
}

int format_open(const struct arch *arch, const struct jitunwind_method *method, uint64_t start,
                struct function *function, struct reader *info)
{
    enum jitunwind_format format = method->format;
    size_t info_size = format_has_info(format) ? method->info_size : 0;
    uint64_t info_address = method->info_address ? method->info_address : (uintptr_t)method->info;
    if (!are_flags_valid(arch, method) || (unsigned)format > JITUNWIND_FRAME_POINTERS ||
        !method->code || start + method->code_size <= start ||
        (format_has_info(format) && !method->info) || info_size > UINT32_MAX ||
        info_address + info_size < info_address)
        return -EINVAL;
    if (format_has_info(format) && format != JITUNWIND_EH_FRAME && format != arch->native_format)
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

int format_import_query(const struct jitunwind_rule_query *theirs,
                        struct jitunwind_rule_query *query, struct jitunwind_method *method,
                        const struct arch **arch)
{
    int error = struct_import(query, sizeof *query, theirs, MIN_RULE_QUERY_SIZE);
    if (!error)
        error = struct_import(method, sizeof *method, query->method, MIN_METHOD_SIZE);
    if (error)
        return error;
    if (!query->code_address)
        query->code_address = (uintptr_t)method->code;
    *arch = query->arch == JITUNWIND_ARCH_ARM64 ? &arch_arm64 : &arch_x64;
    return query->arch == (*arch)->id ? 0 : -EINVAL;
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
    case JITUNWIND_FRAME_POINTERS:
        break;
    }
    return false;
}
