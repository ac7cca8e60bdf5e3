#include "api/records.h"

#include "analysis/patterns.h"

#include <limits.h>
#include <stdlib.h>

enum {
    /* The most bytes of code that get a map of calls. A miss in a larger method reads the code
     * instead. */
    LARGEST_MAPPED = 1 << 16,
    MAPPED_AT_ONCE = 2048,
    FORMAT_MASK = 0x3f, /* a record has six bits for its format */
    /* Information of up to this many bytes is searched linearly, and gets no index. */
    SHORT_EH_FRAME = 256,
};

/* Allocates a record, copies its header and name, and leaves the rest zero. */
static struct record *allocate(const struct record *header, const char *name)
{
    size_t name_size = name ? strlen(name) + 1 : 1;
    struct record *record = calloc(1, sizeof *record + record_name_offset(header) + name_size);
    if (record) {
        memcpy(record, header, sizeof *record);
        memcpy(record->data + record_name_offset(header), name ? name : "", name_size);
    }
    return record;
}

/* Fills in the map of calls. Unless it is trusted, the code is read through the kernel, because the
 * caller need not have mapped it yet. */
static void map_calls(struct record *record, bool is_trusted)
{
    uint8_t *map = record->data + record_call_map_offset(record);
    uint8_t bytes[CALL_LOOKBACK + MAPPED_AT_ONCE] = {0};
    for (uint32_t done = 0, size; done < record->size; done += size) {
        size = record->size - done < MAPPED_AT_ONCE ? record->size - done : MAPPED_AT_ONCE;
        if (is_trusted)
            memcpy(bytes + CALL_LOOKBACK, memory_at(record->start + done), size);
        else if (!memory_read_checked(record->start + done, bytes + CALL_LOOKBACK, size))
            return;
        for (uint32_t end = HOST_CODE_ALIGNMENT; end <= size; end += HOST_CODE_ALIGNMENT) {
            uint64_t bit = call_map_bit(done + end);
            if (HOST_PATTERNS->call_ending_at(bytes + CALL_LOOKBACK + end) != CALL_NONE)
                map[bit / CHAR_BIT] |= (uint8_t)BIT(bit % CHAR_BIT);
        }
        memmove(bytes, bytes + size, CALL_LOOKBACK);
    }
}

static int compare_entries(const void *first, const void *second)
{
    const struct fde_index_entry *a = first;
    const struct fde_index_entry *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

struct record *record_of_method(const struct jitunwind_method *method,
                                const struct function *function)
{
    /* Code with no unwind information needs no map, since every miss reads it anyway. */
    bool has_map = format_has_info(method->format) && method->code_size <= LARGEST_MAPPED &&
                   function->start % HOST_CODE_ALIGNMENT == 0;
    bool has_index = method->format == JITUNWIND_EH_FRAME && method->info_size > SHORT_EH_FRAME;
    const struct record header = {
        .start = function->start,
        .size = (uint32_t)method->code_size,
        .info_size = (uint32_t)function->info->size,
        .info_address = function->info_address,
        .base = method->base,
        .cookie = method->cookie,
        .fde_count = has_index ? (uint32_t)eh_frame_list(function, NULL) : 0,
        .call_map_size = has_map ? (uint16_t)(call_map_bit(method->code_size) / CHAR_BIT + 1) : 0,
        .stack_register = format_stack_register(method),
        .format = method->format & FORMAT_MASK,
        .is_root = method->flags & JITUNWIND_CODE_ROOT};
    struct record *record = allocate(&header, method->name);
    if (!record)
        return NULL;
    if (record->info_size > 0)
        memcpy(record->data + record_info_offset(record), method->info, record->info_size);
    if (record->fde_count > 0) {
        eh_frame_list(function, (struct fde_index_entry *)record->data);
        qsort(record->data, record->fde_count, sizeof(struct fde_index_entry), compare_entries);
    }
    if (has_map)
        map_calls(record, method->flags & JITUNWIND_CODE_TRUSTED);
    return record;
}

struct record *record_of_table(const struct jitunwind_table *table)
{
    const struct record header = {.start = (uintptr_t)table->code,
                                  .size = (uint32_t)table->code_size,
                                  .info_size = (uint32_t)table->entry_count,
                                  .info_address = (uintptr_t)table->entries,
                                  .base = table->base,
                                  .cookie = table->cookie,
                                  .format = table->format & FORMAT_MASK,
                                  .is_root = table->flags & JITUNWIND_CODE_ROOT,
                                  .is_table = true};
    return allocate(&header, table->name);
}
