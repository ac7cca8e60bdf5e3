/* Reads the parts of one registry record: its map of calls and its unwind information. */
#include "formats/table.h"
#include "registry/readers.h"
#include "registry/registry.h"

#include <limits.h>

bool record_has_call_ending_at(const struct record *record, uint64_t address)
{
    uint64_t bit = call_map_bit(address - record->start);
    return address % HOST_CODE_ALIGNMENT == 0 && bit / CHAR_BIT < record->call_map_size &&
           record->data[record_call_map_offset(record) + bit / CHAR_BIT] >> bit % CHAR_BIT & 1;
}

bool record_borrow_table(const struct record *table, int slot, struct reader *reader)
{
    readers_borrow(slot, table->start);
    if (registry_find(table->start) != table)
        return false;
    reader_trust(reader, table->start, table->size);
    return true;
}

bool record_function(const struct record *record, struct reader *info, uint64_t address,
                     struct function *function)
{
    if (record->is_table) {
        const struct jitunwind_table table = {.format = record->format,
                                              .entries = memory_at(record->info_address),
                                              .entry_count = record->info_size,
                                              .base = record->base};
        return table_find(HOST_ARCH, &table, info, address, function);
    }
    *info = reader_over_bytes(record->data + record_info_offset(record), record->info_address,
                              record->info_size, info->budget);
    *function = (struct function){.arch = HOST_ARCH,
                                  .format = record->format,
                                  .start = record->start,
                                  .end = record_end(record),
                                  .info = info,
                                  .info_address = record->info_address,
                                  .base = record->base,
                                  .index = record->fde_count ? (const void *)record->data : NULL,
                                  .index_count = record->fde_count};
    return true;
}
