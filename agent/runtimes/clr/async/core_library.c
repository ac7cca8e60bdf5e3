#include "agent/runtimes/clr/async/core_library.h"

#include "agent/runtimes/clr/addresses.h"
#include "agent/runtimes/clr/async/classes.h"
#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/types.h"
#include "base/peek.h"

enum { INFO_GET_FUNCTION_FROM_TOKEN = 8, METADATA_FIND_TYPE_DEF_BY_NAME = 9 };
enum { LARGEST_DISPATCHER = UINT16_MAX };

static uint32_t find_token(struct clr *clr, const wchar *type_name, const wchar *name)
{
    struct com_object *metadata = metadata_open(clr, clr->async.core.module);
    uint32_t type;
    uint32_t method = 0;
    if (!metadata)
        return 0;
    if (COM_METHOD(metadata, METADATA_FIND_TYPE_DEF_BY_NAME, const wchar *, uint32_t,
                   uint32_t *)(metadata, type_name, 0, &type) == S_OK)
        method = classes_find_member(metadata, METADATA_METHODS_WITH_NAME, type, name);
    com_release(metadata);
    return method;
}

/* Returns 0 until the method's class has been loaded. The token is kept for the next call. */
static clr_id find_function(struct clr *clr, _Atomic uint32_t *token, const wchar *type_name,
                            const wchar *name)
{
    clr_id function;
    if (!*token)
        *token = find_token(clr, type_name, name);
    bool is_found =
        *token && COM_METHOD(clr->info, INFO_GET_FUNCTION_FROM_TOKEN, clr_id, uint32_t, clr_id *)(
                      clr->info, clr->async.core.module, *token, &function) == S_OK;
    return is_found ? function : 0;
}

static void add_code(struct core_library *core, uint64_t code)
{
    for (size_t i = 0; i < MOST_DISPATCHER_VERSIONS; i++) {
        uint64_t known = 0;
        if (atomic_compare_exchange_strong(&core->dispatcher_code[i], &known, code) ||
            known == code)
            return;
    }
}

/* Precompiled code is listed once it has been called. */
static void add_versions(struct clr *clr, clr_id function)
{
    uint64_t starts[MOST_DISPATCHER_VERSIONS];
    uint32_t count = 0;
    if (!function || COM_METHOD(clr->info, INFO_GET_NATIVE_CODE_START_ADDRESSES, clr_id, clr_id,
                                uint32_t, uint32_t *, uint64_t *)(
                         clr->info, function, 0, MOST_DISPATCHER_VERSIONS, &count, starts) < S_OK)
        return;
    for (uint32_t i = 0; i < count && i < MOST_DISPATCHER_VERSIONS; i++) {
        uint64_t range[2] = {0}; /* a start and a size */
        uint32_t ranges;
        if (starts[i] && !core_library_is_dispatcher(&clr->async.core, starts[i]) &&
            COM_METHOD(clr->info, INFO_GET_CODE_INFO4, uint64_t, uint32_t, uint32_t *,
                       uint64_t *)(clr->info, starts[i], 1, &ranges, range) == S_OK &&
            range[1] <= LARGEST_DISPATCHER)
            add_code(&clr->async.core, range[1] << ADDRESS_BITS | range[0]);
    }
}

static void find_task(struct clr *clr)
{
    struct core_library *core = &clr->async.core;
    clr_id function = find_function(clr, &core->task_method_token, u"System.Threading.Tasks.Task",
                                    u"RunContinuations");
    struct type method;
    clr_id task;
    if (!function || !types_describe_method(clr->info, function, &method, &task))
        return;
    if (!peek_process_at_once(task, &method.module, sizeof method.module))
        LOG_ONCE(LOG_INFO,
                 "process_vm_readv is not available, so some or all stacks have no async callers");
    core->continuation = classes_check_task(clr, task);
    if (core->continuation)
        core->task = task;
}

void core_library_search(struct clr *clr)
{
    static const wchar *const names[DISPATCHERS] = {u"RunInternal",
                                                    u"RunFromThreadPoolDispatchLoop"};
    struct core_library *core = &clr->async.core;
    if (!core->module)
        return;
    for (size_t i = 0; i < DISPATCHERS; i++)
        add_versions(clr, find_function(clr, &core->dispatcher_tokens[i],
                                        u"System.Threading.ExecutionContext", names[i]));
    if (!core->task && core->dispatcher_code[0])
        find_task(clr);
}

bool core_library_is_dispatcher(const struct core_library *core, uint64_t address)
{
    for (size_t i = 0; i < MOST_DISPATCHER_VERSIONS; i++) {
        /* Relaxed: the word means the same without any other. */
        uint64_t code = atomic_load_explicit(&core->dispatcher_code[i], memory_order_relaxed);
        if (!code)
            break;
        if (address - code % (UINT64_C(1) << ADDRESS_BITS) < code >> ADDRESS_BITS)
            return true;
    }
    return false;
}
