#include "agent/runtimes/clr/code_header.h"

#include "agent/runtimes/clr/xdata.h"
#include "base/pe.h"

/* The runtime's RealCodeHeader, from src/coreclr/vm/codeman.h in dotnet/runtime. The word before a
 * method's code points to it. A RUNTIME_FUNCTION for each part of the method follows it. */
struct __attribute__((packed)) code_header {
    uint64_t debug_info;
    uint64_t exception_info;
    uint64_t gc_info;
    uint64_t method;
    uint32_t part_count;
    uint32_t first_entry[3]; /* two words on ARM64 */
};

/* The start of an UNWIND_INFO, as in Microsoft's "x64 exception handling". */
struct x64_header {
    uint8_t version_and_flags;
    uint8_t prolog_size;
    uint8_t slot_count;
    uint8_t frame_register;
};

/* Appends a part's UNWIND_INFO to `info`. Returns the length of the part's code, or 0 on
 * failure. */
static uint64_t copy_x64(const struct code_view *view, uint64_t address, const uint32_t *entry,
                         struct text *info)
{
    uint16_t bytes[sizeof(struct x64_header) / sizeof(uint16_t) + UINT8_MAX];
    struct x64_header header;
    if (!code_view_read(view, address, &header, sizeof header))
        return 0;
    size_t size = sizeof header + header.slot_count * sizeof(uint16_t);
    if (!code_view_read(view, address, bytes, size))
        return 0;
    text_add_bytes(info, bytes, size);
    return entry[1] > entry[0] ? entry[1] - entry[0] : 0;
}

static bool hand_over(part_taker *take, void *argument, enum jitunwind_format format,
                      uint64_t start, uint64_t size, const struct text *info)
{
    struct jitunwind_method part = {.struct_size = sizeof part,
                                    .code = (const void *)(uintptr_t)start,
                                    .code_size = size,
                                    .format = format,
                                    .info = info->bytes,
                                    .info_size = info->length};
    return take(argument, &part);
}

static bool read_header(const struct code_view *view, const struct compiled *method,
                        uint64_t *address, struct code_header *header, size_t entry_size)
{
    return code_view_read(view, method->start - sizeof *address, address, sizeof *address) &&
           code_view_read(view, *address, header,
                          offsetof(struct code_header, first_entry) + entry_size) &&
           header->method == method->function;
}

uint64_t code_header_debug_info(peek_function *peek, const struct compiled *method)
{
    uint64_t address;
    struct code_header header;
    return read_header(&(struct code_view){.peek = peek}, method, &address, &header, 0)
               ? header.debug_info
               : 0;
}

bool code_header_parts(enum jitunwind_format format, const struct code_view *view,
                       const struct compiled *method, part_taker *take, void *argument)
{
    uint64_t address;
    struct code_header header;
    size_t entry_size = runtime_function_size(format == JITUNWIND_ARM64_XDATA);
    if (!read_header(view, method, &address, &header, entry_size) ||
        header.part_count > method->size)
        return false;

    uint64_t entries = address + offsetof(struct code_header, first_entry);
    struct text first = {0};
    struct text info = {0};
    uint64_t base = 0;
    uint64_t covered = 0;
    uint32_t taken = 0;
    for (; taken < header.part_count; taken++) {
        uint32_t entry[3];
        if (taken == 0)
            memcpy(entry, header.first_entry, entry_size);
        else if (!code_view_read(view, entries + taken * entry_size, entry, entry_size))
            break;
        if (taken == 0)
            base = method->start - entry[0];
        uint64_t data = base + entry[entry_size / sizeof *entry - 1];
        text_truncate(&first, 0);
        text_truncate(&info, 0);
        uint64_t length =
            format == JITUNWIND_ARM64_XDATA
                ? xdata_copy(view, data, taken == 0 ? method->start : 0, &first, &info)
                : copy_x64(view, data, entry, &info);
        uint64_t start = base + entry[0];
        uint64_t first_size = first.length > 0 ? XDATA_ENTRY_SIZE : 0;
        if (length == 0 || first.failed || info.failed || start != method->start + covered ||
            covered + first_size + length > method->size ||
            (first_size && !hand_over(take, argument, format, start, first_size, &first)) ||
            !hand_over(take, argument, format, start + first_size, length, &info))
            break;
        covered += first_size + length;
    }
    text_free(&first);
    text_free(&info);
    return taken == header.part_count && covered == method->size;
}
