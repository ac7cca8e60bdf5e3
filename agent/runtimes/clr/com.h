/* As much of CoreCLR's profiling API as the agent uses, called from C. The slots are positions in
 * the COM interfaces of corprof.idl and cor.h in dotnet/runtime, and count IUnknown's three. */
#pragma once

#include "agent/protocol/com_types.h"
#include "base/host.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint16_t wchar;
typedef uintptr_t clr_id; /* a FunctionID, ClassID, ModuleID or ThreadID */
typedef void com_slot(void);

struct clr; /* see clr.h */

struct com_object {
    com_slot *const *slots;
};

#define CLR_FORMAT (HOST_IS_ARM64 ? JITUNWIND_ARM64_XDATA : JITUNWIND_X64_UNWIND_INFO)

enum { COR_PRF_MONITOR_CLASS_LOADS = 0x2 };

enum com_slots {
    SLOT_QUERY_INTERFACE = 0,
    SLOT_ADD_REF = 1,
    SLOT_RELEASE = 2,
    FACTORY_CREATE_INSTANCE = 3,
    FACTORY_SLOTS = 5,

    CALLBACK_INITIALIZE = 3,
    CALLBACK_SHUTDOWN = 4,
    CALLBACK_MODULE_LOAD_FINISHED = 14,
    CALLBACK_MODULE_UNLOAD_STARTED = 15,
    CALLBACK_CLASS_LOAD_STARTED = 18,
    CALLBACK_JIT_COMPILATION_STARTED = 23,
    CALLBACK_JIT_COMPILATION_FINISHED = 24,
    CALLBACK_THREAD_DESTROYED = 30,
    CALLBACK_THREAD_ASSIGNED_TO_OS_THREAD = 31,
    CALLBACK_RUNTIME_SUSPEND_STARTED = 42,
    CALLBACK_RUNTIME_SUSPEND_FINISHED = 43,
    CALLBACK_RUNTIME_SUSPEND_ABORTED = 44,
    CALLBACK_RUNTIME_RESUME_STARTED = 45,
    CALLBACK_RUNTIME_RESUME_FINISHED = 46,
    CALLBACK_EXCEPTION_THROWN = 54,
    CALLBACK_THREAD_NAME_CHANGED = 72,
    CALLBACK_INITIALIZE_FOR_ATTACH = 80,
    CALLBACK_PROFILER_ATTACH_COMPLETE = 81,
    CALLBACK_DYNAMIC_METHOD_JIT_COMPILATION_STARTED = 92,
    CALLBACK_DYNAMIC_METHOD_JIT_COMPILATION_FINISHED = 93,
    CALLBACK_DYNAMIC_METHOD_UNLOADED = 94,
    CALLBACK_EVENT_PIPE_EVENT_DELIVERED = 95,
    CALLBACK_EVENT_PIPE_PROVIDER_CREATED = 96,
    CALLBACK_LOAD_AS_NOTIFICATION_ONLY = 97,
    CALLBACK_SLOTS = 98, /* of ICorProfilerCallback11 */

    INFO_GET_CLASS_FROM_OBJECT = 3,
    INFO_IS_ARRAY_CLASS = 11,
    INFO_GET_THREAD_INFO = 12,
    INFO_GET_MODULE_META_DATA = 21,
    INFO_GET_FUNCTION_INFO2 = 38,
    INFO_GET_CLASS_ID_INFO2 = 41,
    INFO_GET_CODE_INFO2 = 42,
    INFO_ENUM_JITED_FUNCTIONS = 57,
    INFO_ENUM_MODULES = 66,
    INFO_GET_RUNTIME_INFORMATION = 67,
    INFO_GET_MODULE_INFO2 = 70,
    INFO_ENUM_THREADS = 71,
    INFO_SET_EVENT_MASK2 = 82,
    INFO_IS_FUNCTION_DYNAMIC = 87,
    INFO_GET_FUNCTION_FROM_IP3 = 88,
    INFO_GET_DYNAMIC_FUNCTION_INFO = 89,
    INFO_GET_NATIVE_CODE_START_ADDRESSES = 90,
    INFO_GET_CODE_INFO4 = 92,
    INFO_EVENT_PIPE_START_SESSION = 101,
    INFO_EVENT_PIPE_STOP_SESSION = 103,
    INFO_EVENT_PIPE_GET_PROVIDER_INFO = 105,
    INFO_CREATE_HANDLE = 108,
    INFO_DESTROY_HANDLE = 109,
    INFO_GET_OBJECT_ID_FROM_HANDLE = 110,

    ENUMERATOR_NEXT = 7,

    METADATA_CLOSE_ENUM = 3,
    METADATA_GET_TYPE_DEF_PROPS = 12,
    METADATA_GET_METHOD_PROPS = 30,
    METADATA_GET_NESTED_CLASS_PROPS = 62,
    METADATA_ENUM_GENERIC_PARAMS = 65,
    METADATA_GET_GENERIC_PARAM_PROPS = 66,
};

/* COM_METHOD(object, slot, parameter types...)(object, arguments...) */
#define COM_METHOD(object, slot, ...)                                                              \
    ((hresult(*)(struct com_object *, __VA_ARGS__))(object)->slots[slot])

static inline void com_release(struct com_object *object)
{
    ((uint32_t(*)(struct com_object *))object->slots[SLOT_RELEASE])(object);
}

/* Asks the runtime's ICorProfilerInfo for a module's metadata. Returns NULL on failure. */
static inline struct com_object *com_open_metadata(struct com_object *info, clr_id module,
                                                   const struct guid *interface)
{
    struct com_object *metadata;
    hresult result =
        COM_METHOD(info, INFO_GET_MODULE_META_DATA, clr_id, uint32_t, const struct guid *,
                   struct com_object **)(info, module, 0, interface, &metadata);
    return result == S_OK ? metadata : NULL;
}
