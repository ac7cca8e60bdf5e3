/* The agent's entry: the COM objects that the runtime loads, and the callbacks that it makes. */
#include "clr/com.h"
#include "clr/event.h"
#include "clr/hijack.h"
#include "clr/images.h"
#include "clr/methods.h"
#include "sampling/alternate_stack.h"
#include "sampling/timers.h"
#include "session.h"
#include "util/log.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

enum {
    COR_PRF_MONITOR_MODULE_LOADS = 0x4,
    COR_PRF_MONITOR_THREADS = 0x200,
    COR_PRF_HIGH_MONITOR_EVENT_PIPE = 0x80,
    KEYWORD_JIT = 0x10,
    KEYWORD_END_ENUMERATION = 0x80, /* without it, collectible assemblies unload in silence */
    LEVEL_VERBOSE = 5,
};

struct provider_config {
    const wchar *name;
    uint64_t keywords;
    uint32_t level;
    const wchar *filter;
};

struct com_object *clr_info;
static struct settings settings;

static hresult subscribe(void)
{
    const struct provider_config runtime = {u"Microsoft-Windows-DotNETRuntime",
                                            KEYWORD_JIT | KEYWORD_END_ENUMERATION, LEVEL_VERBOSE,
                                            NULL};
    uint64_t session;
    hresult result = COM_METHOD(clr_info, INFO_SET_EVENT_MASK2, uint32_t, uint32_t)(
        clr_info, COR_PRF_MONITOR_MODULE_LOADS | COR_PRF_MONITOR_THREADS,
        COR_PRF_HIGH_MONITOR_EVENT_PIPE);
    if (result != S_OK)
        return result;
    return COM_METHOD(clr_info, INFO_EVENT_PIPE_START_SESSION, uint32_t,
                      const struct provider_config *, int32_t,
                      uint64_t *)(clr_info, 1, &runtime, false, &session);
}

static hresult initialize(struct com_object *self, struct com_object *runtime)
{
    static const struct guid info12 = {
        0x27b24ccd, 0x1cb1, 0x47c5, {0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59}};
    (void)self;
    settings_read(environ, &settings);
    if (!settings.is_whole) {
        log_line(LOG_ERROR, "not profiling: out of memory");
        return E_FAIL;
    }
    hresult result = COM_METHOD(runtime, SLOT_QUERY_INTERFACE, const struct guid *,
                                struct com_object **)(runtime, &info12, &clr_info);
    if (result == S_OK)
        result = subscribe();
    if (result != S_OK) {
        log_line(LOG_ERROR,
                 "the runtime gives no method events (0x%08x); .NET 6 or later is needed",
                 (unsigned)result);
        return result;
    }
    hijack_start();
    if (settings.profile_cpu)
        session_start(&settings);
    return S_OK;
}

static hresult shut_down(struct com_object *self)
{
    (void)self;
    session_finish();
    return S_OK;
}

static hresult module_loaded(struct com_object *self, clr_id module, hresult status)
{
    (void)self;
    if (status >= S_OK)
        images_add(module, settings.analysis_only);
    return S_OK;
}

static hresult module_unloading(struct com_object *self, clr_id module)
{
    (void)self;
    images_remove(module);
    return S_OK;
}

static hresult thread_assigned(struct com_object *self, clr_id thread, uint32_t os_thread)
{
    (void)self;
    if ((pid_t)os_thread == current_thread_id()) {
        hijack_thread_started(thread);
        alternate_stack_enlarge();
    }
    timers_add((pid_t)os_thread);
    return S_OK;
}

static hresult thread_destroyed(struct com_object *self, clr_id thread)
{
    (void)self;
    hijack_thread_ended(thread);
    return S_OK;
}

/* At exit the runtime reports every method as unloaded, while other threads may still run them.
 * Without collectible assemblies, only a DynamicMethod can go. */
static bool is_really_unloaded(const struct method_event *event)
{
    static const wchar stub[] = u"IL_STUB";
    size_t size = sizeof stub - sizeof *stub;
    bool is_stub =
        event->name.count * sizeof *stub >= size && memcmp(event->name.units, stub, size) == 0;
    return (event->is_dynamic && !is_stub) || images_have_been_collectible();
}

/* The parameters after the payload are not needed. */
static hresult event_delivered(struct com_object *self, clr_id provider, uint32_t id,
                               uint32_t version, uint32_t metadata_size, const void *metadata,
                               uint32_t size, const uint8_t *payload)
{
    struct method_event event;
    (void)self;
    (void)provider;
    (void)version;
    (void)metadata_size;
    (void)metadata;
    if ((id != EVENT_METHOD_LOAD_VERBOSE && id != EVENT_METHOD_UNLOAD_VERBOSE) ||
        !method_event_parse(payload, size, &event))
        return S_OK;
    if (id == EVENT_METHOD_LOAD_VERBOSE)
        methods_add(&event, &settings);
    else if (is_really_unloaded(&event))
        methods_remove(event.start, event.size);
    return S_OK;
}

/* Also AddRef and Release: the objects are static. */
static hresult do_nothing(void)
{
    return S_OK;
}

static hresult answer_query(struct com_object *self, const struct guid *wanted, void **result)
{
    /* The runtime asks for the newest callback interface first, then for older ones. */
    static const uint32_t ours[] = {
        0x00000000,                                                 /* IUnknown */
        0x00000001,                                                 /* IClassFactory */
        0x176fbed1, 0x8a8cc829, 0x4fd2ed52, 0x7b63b2e3, 0x8dfba405, /* ICorProfilerCallback 1-5 */
        0xfc13df4b, 0xf76a2dba, 0x5bed9b15, 0x27583ec3, 0xcec5b60e, /* 6-10 */
    };
    *result = NULL;
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        if (wanted->first == ours[i])
            *result = self;
    }
    return *result ? S_OK : E_NOINTERFACE;
}

static void fill(com_slot **slots, size_t count)
{
    for (size_t slot = 0; slot < count; slot++)
        slots[slot] = (com_slot *)do_nothing;
    slots[SLOT_QUERY_INTERFACE] = (com_slot *)answer_query;
}

static hresult create_instance(struct com_object *self, void *outer, const struct guid *wanted,
                               void **result)
{
    static com_slot *slots[CALLBACK_SLOTS];
    static struct com_object profiler = {slots};
    (void)self;
    (void)outer;
    if (clr_info) /* named twice, as the main and as a notification profiler */
        return E_FAIL;
    fill(slots, CALLBACK_SLOTS);
    slots[CALLBACK_INITIALIZE] = (com_slot *)initialize;
    slots[CALLBACK_SHUTDOWN] = (com_slot *)shut_down;
    slots[CALLBACK_MODULE_LOAD_FINISHED] = (com_slot *)module_loaded;
    slots[CALLBACK_MODULE_UNLOAD_STARTED] = (com_slot *)module_unloading;
    slots[CALLBACK_THREAD_DESTROYED] = (com_slot *)thread_destroyed;
    slots[CALLBACK_THREAD_ASSIGNED_TO_OS_THREAD] = (com_slot *)thread_assigned;
    slots[CALLBACK_EVENT_PIPE_EVENT_DELIVERED] = (com_slot *)event_delivered;
    return answer_query(&profiler, wanted, result);
}

__attribute__((visibility("default"))) hresult
DllGetClassObject(const struct guid *class_id, const struct guid *wanted, void **result)
{
    static const struct guid ours = {
        0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x45}};
    static com_slot *slots[FACTORY_SLOTS];
    static struct com_object factory = {slots};
    if (memcmp(class_id, &ours, sizeof ours) != 0) {
        log_line(LOG_ERROR, "CORECLR_PROFILER must be {606450BE-00B2-4AF0-82F2-96F3876D3445}");
        return E_FAIL;
    }
#ifndef __GLIBC__ /* the other mixture fails to load */
    if (dlsym(RTLD_DEFAULT, "_rtld_global_ro")) {
        log_line(LOG_ERROR,
                 "not profiling: this is the agent for musl, and the process uses glibc");
        return E_FAIL;
    }
    (void)dlerror();
#endif
    fill(slots, FACTORY_SLOTS);
    slots[FACTORY_CREATE_INSTANCE] = (com_slot *)create_instance;
    return answer_query(&factory, wanted, result);
}
