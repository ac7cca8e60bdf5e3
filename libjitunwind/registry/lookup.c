#include "registry/lookup.h"

#include "os/process.h"
#include "os/scratch.h"
#include "os/struct_size.h"
#include "registry/readers.h"
#include "registry/registry.h"

#include <errno.h>

static bool find_function(int slot, const struct record *record, uint64_t address,
                          struct function *function)
{
    struct reader info = reader_over_process(NULL, &BUDGET_UNLIMITED);
    return (!record->is_table || record_borrow_table(record, slot, &info)) &&
           record_function(record, &info, address, function);
}

static void describe(int slot, const struct record *record, uint64_t address,
                     struct jitunwind_code *code)
{
    struct jitunwind_code found = {.start = record->start,
                                   .size = record->size,
                                   .cookie = record->cookie,
                                   .name_length = strlen(record_name(record))};
    struct function function;
    if (find_function(slot, record, address, &function)) {
        found.function = function.start;
        found.function_size = function.end - function.start;
    }
    struct_export(code, &found, sizeof found);
}

static void copy_name(const struct record *record, char *name, size_t name_size)
{
    size_t length = strlen(record_name(record));
    size_t copied = length < name_size ? length : name_size - 1;
    memcpy(name, record_name(record), copied);
    name[copied] = '\0';
}

int lookup_code(const void *address, struct jitunwind_code *code, char *name, size_t name_size)
{
    if (code && code->struct_size < MIN_CODE_SIZE)
        return -EINVAL;
    int slot = readers_enter();
    if (slot < 0)
        return -EAGAIN;
    const struct record *record = registry_find((uintptr_t)address);
    if (record && code)
        describe(slot, record, (uintptr_t)address, code);
    if (record && name && name_size > 0)
        copy_name(record, name, name_size);
    readers_leave(slot);
    return record ? 0 : -ENOENT;
}

struct native_question {
    uint64_t address;
    struct loaded_object *object; /* NULL to ask for the function instead */
    uint64_t function;
    bool has_module;
};

/* Runs on a scratch stack, because the windows are too large for a signal handler's. */
static void answer_for_native_code(void *argument)
{
    struct native_question *question = argument;
    struct windows windows;
    struct reader info = reader_over_process(&windows, &BUDGET_UNLIMITED);
    struct elf_module module;
    struct fde fde;
    uint64_t nearest;
    windows_clear(&windows);
    question->has_module = module_find(&info, question->address, &module);
    if (!question->has_module)
        return;
    if (module.is_permanent)
        reader_trust(&info, module.info.start, module.info.size);
    if (question->object)
        *question->object = module.object;
    else if (module_find_fde(&module, &info, question->address, &fde, &nearest))
        question->function = fde.start;
    else if (process_entry_holds(question->address))
        question->function = process.entry;
}

int lookup_function(const void *address, uint64_t *start)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    struct native_question question = {.address = (uintptr_t)address};
    int error = start ? lookup_code(address, &code, NULL, 0) : -EINVAL;
    if (error == -ENOENT)
        error = scratch_run(answer_for_native_code, &question) ? 0 : -EAGAIN;
    if (error)
        return error;
    if (!code.function && !question.function)
        return -ENOENT;
    *start = code.function ? code.function : question.function;
    return 0;
}

bool lookup_object(uint64_t address, struct loaded_object *object)
{
    struct native_question question = {.address = address, .object = object};
    const struct elf_module *kept = module_find_permanent(address);
    if (kept)
        *object = kept->object;
    return kept || (scratch_run(answer_for_native_code, &question) && question.has_module);
}
