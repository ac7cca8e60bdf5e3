#include "formats/table.h"

#include <errno.h>
#include <string.h>

/* ARM64's packed unwind data, which JIT compilers do not emit. Only its length is used, and the
 * function is analysed. */
struct packed_unwind_data {
    uint32_t flag : 2;
    uint32_t function_length : 11;
    uint32_t rest : 19;
};

static struct runtime_function entry_at(const struct jitunwind_table *table, size_t index)
{
    uint32_t words[3];
    if (table->format == JITUNWIND_ARM64_XDATA) {
        const size_t size = 2 * sizeof *words;
        memcpy(words, (const uint8_t *)table->entries + index * size, size);
        return (struct runtime_function){words[0], words[0], words[1]};
    }
    memcpy(words, (const uint8_t *)table->entries + index * sizeof words, sizeof words);
    return (struct runtime_function){words[0], words[1], words[2]};
}

/* Reading all of a large table would bring its pages into memory. */
static size_t next_to_validate(const struct jitunwind_table *table, size_t index)
{
    enum { FIRST_FEW = 16 };
    bool may_skip = table->flags & JITUNWIND_CODE_TRUSTED && index >= FIRST_FEW;
    return may_skip && index + 1 < table->entry_count ? table->entry_count - 1 : index + 1;
}

int table_validate(const struct arch *arch, const struct jitunwind_table *table)
{
    if (table->flags & ~(uint32_t)PLAIN_CODE_FLAGS || table->format == JITUNWIND_EH_FRAME ||
        (unsigned)table->format > JITUNWIND_FRAME_POINTERS || table->entry_count > UINT32_MAX ||
        (table->entry_count > 0 && !table->entries))
        return -EINVAL;
    if (!format_has_info(table->format))
        return table->entry_count == 0 ? 0 : -EINVAL;
    if (table->format != arch->native_format)
        return -ENOTSUP;
    uint64_t free_from = 0; /* the offset at which the previous entry ends */
    for (size_t i = 0; i < table->entry_count; i = next_to_validate(table, i)) {
        struct runtime_function entry = entry_at(table, i);
        uint64_t offset = table->base + entry.begin - (uintptr_t)table->code;
        if (offset < free_from || offset >= table->code_size || entry.end < entry.begin ||
            entry.end - entry.begin > table->code_size - offset)
            return -EBADMSG;
        free_from = offset + (entry.end > entry.begin ? entry.end - entry.begin : 1);
    }
    return 0;
}

bool table_find(const struct arch *arch, const struct jitunwind_table *table, struct reader *info,
                uint64_t address, struct function *function)
{
    size_t low = 0;
    size_t high = table->entry_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->base + entry_at(table, middle).begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    struct runtime_function entry = entry_at(table, low - 1);
    *function = (struct function){.arch = arch,
                                  .format = table->format,
                                  .start = table->base + entry.begin,
                                  .end = table->base + entry.end,
                                  .info = info,
                                  .info_address = table->base + entry.unwind_data,
                                  .base = table->base};
    if (table->format == JITUNWIND_ARM64_XDATA) {
        struct packed_unwind_data packed;
        memcpy(&packed, &entry.unwind_data, sizeof packed);
        if (packed.flag != 0) {
            function->format = JITUNWIND_ANALYZE;
            function->end += (uint64_t)packed.function_length * arch->fixed_length;
        } else {
            function->end += arm64_xdata_length(info, function->info_address);
        }
    }
    return address < function->end;
}
