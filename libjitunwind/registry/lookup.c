/* jitunwind_lookup. */
#include "api/sized.h"
#include "formats/table.h"
#include "host.h"
#include "registry/readers.h"
#include "registry/registry.h"

#include <errno.h>
#include <string.h>

/* Out of line, for its stack. Unregistering a table waits for readers, so its range can be read. */
static __attribute__((noinline)) void find_entry(const struct record *record, uint64_t address,
                                                 struct jitunwind_code *code)
{
    const struct jitunwind_table table = record_table(record);
    struct function function;
    struct reader info;
    reader_over_process(&info, record->start, record->size);
    if (table_find(HOST_ARCH, &table, &info, address, &function)) {
        code->function = function.start;
        code->function_size = function.end - function.start;
    }
}

static void describe(const struct record *record, uint64_t address, struct jitunwind_code *code)
{
    struct jitunwind_code found = {.start = record->start,
                                   .size = record->size,
                                   .cookie = record->cookie,
                                   .name_length = strlen(record_name(record))};
    if (!record->is_table) {
        found.function = record->start;
        found.function_size = record->size;
    } else if (code->struct_size > FIRST_CODE_SIZE) {
        find_entry(record, address, &found);
    }
    sized_export(code, &found, sizeof found);
}

static void copy_name(const struct record *record, char *name, size_t name_size)
{
    size_t length = strlen(record_name(record));
    size_t copied = length < name_size ? length : name_size - 1;
    memcpy(name, record_name(record), copied);
    name[copied] = '\0';
}

int registry_lookup(const void *address, struct jitunwind_code *code, char *name, size_t name_size)
{
    if (code && code->struct_size < FIRST_CODE_SIZE)
        return -EINVAL;
    int slot = readers_enter();
    if (slot < 0)
        return -EAGAIN;
    const struct record *record = registry_find((uintptr_t)address);
    if (record && code)
        describe(record, (uintptr_t)address, code);
    if (record && name && name_size > 0)
        copy_name(record, name, name_size);
    readers_leave(slot);
    return record ? 0 : -ENOENT;
}
