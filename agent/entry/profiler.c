/* The agent's entry: the COM objects that the runtime loads, and the callbacks that it makes. */
#include "agent/entry/attach.h"
#include "agent/entry/entry.h"
#include "agent/outputs/connection.h"
#include "agent/protocol/attach.h"
#include "agent/runtimes/clr/catch_up.h"
#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/methods.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/runtimes/clr/subscription.h"
#include "agent/runtimes/clr/thread_names.h"
#include "agent/samplers/cpu/fault_mask.h"
#include "agent/samplers/cpu/timers.h"
#include "agent/session/own_threads.h"
#include "agent/session/queue.h"
#include "agent/session/session.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    COR_PRF_MONITOR_MODULE_LOADS = 0x4,
    COR_PRF_MONITOR_JIT_COMPILATION = 0x20,
    COR_PRF_MONITOR_EXCEPTIONS = 0x40,
    COR_PRF_MONITOR_THREADS = 0x200,
    COR_PRF_HIGH_MONITOR_DYNAMIC_FUNCTION_UNLOADS = 0x4,
    COR_PRF_HIGH_MONITOR_EVENT_PIPE = 0x80,
};

struct com_object *clr_info;
static com_slot *callbacks[CALLBACK_SLOTS];
static struct settings settings;
static bool is_guest;          /* it came by an attach */
static bool is_being_attached; /* the runtime last asked for it by that CLSID */

static bool is_on(enum profile_kind kind)
{
    return settings.kinds & KIND_BIT(kind);
}

static hresult ask_for_callbacks(void)
{
    uint32_t low =
        COR_PRF_MONITOR_MODULE_LOADS | COR_PRF_MONITOR_JIT_COMPILATION | COR_PRF_MONITOR_THREADS;
    uint32_t high = COR_PRF_HIGH_MONITOR_DYNAMIC_FUNCTION_UNLOADS;
    /* agent/samplers/cpu/fault_mask.h says why timers need them. */
    if (is_on(PROFILE_EXCEPTION) || settings.kinds & TIMED_KINDS || is_guest)
        low |= COR_PRF_MONITOR_EXCEPTIONS;
    if (is_on(PROFILE_ALLOC) || is_on(PROFILE_HEAP) || is_on(PROFILE_LOCK))
        high |= COR_PRF_HIGH_MONITOR_EVENT_PIPE;
    return COM_METHOD(clr_info, INFO_SET_EVENT_MASK2, uint32_t, uint32_t)(clr_info, low, high);
}

static hresult query(struct com_object *runtime, const struct guid *interface)
{
    return COM_METHOD(runtime, SLOT_QUERY_INTERFACE, const struct guid *,
                      struct com_object **)(runtime, interface, &clr_info);
}

static hresult connect_to(struct com_object *runtime)
{
    static const struct guid info12 = {
        0x27b24ccd, 0x1cb1, 0x47c5, {0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59}};
    static const struct guid info13 = {
        0x6e6c7ee2, 0x0701, 0x4ec2, {0x9d, 0x29, 0x2e, 0x87, 0x33, 0xb6, 0x69, 0x34}};
    hresult result = query(runtime, &info13);
    if (result != S_OK && is_on(PROFILE_HEAP)) {
        log_line(LOG_WARN, "no heap profile: it needs .NET 7 or later");
        settings.kinds &= ~KIND_BIT(PROFILE_HEAP);
    }
    if (result != S_OK)
        result = query(runtime, &info12);
    if (result == S_OK)
        result = ask_for_callbacks();
    if (result != S_OK)
        log_line(LOG_ERROR, "the runtime refuses the agent (0x%08x); .NET 6 or later is needed",
                 (unsigned)result);
    return result;
}

/* A process may start after the command has stopped listening. That is no fault. */
static bool connect_to_command(void)
{
    int error = connection_open(settings.collector.bytes);
    if (error)
        log_line(error == ENOENT ? LOG_INFO : LOG_ERROR,
                 "not profiling: cannot connect to jitunwind record: %s", strerror(error));
    return !error;
}

static hresult initialize(struct com_object *self, struct com_object *runtime)
{
    (void)self;
    settings_read(environ, &settings);
    if (!settings.is_whole) {
        log_line(LOG_ERROR, "not profiling: out of memory");
        return E_FAIL;
    }
    if (!settings.is_enabled || (settings.collector.length && !connect_to_command()))
        return CORPROF_E_PROFILER_CANCEL_ACTIVATION;
    hresult result = connect_to(runtime);
    if (result != S_OK) {
        connection_close();
        return result;
    }
    runtime_start();
    hijack_start();
    pyroscope_claim_names();
    if (!settings.kinds || !session_start(&settings, true))
        connection_close();
    return S_OK;
}

static hresult initialize_for_attach(struct com_object *self, struct com_object *runtime,
                                     const char *data, uint32_t size)
{
    (void)self;
    if (clr_info && !is_guest)
        return CORPROF_E_PROFILER_ALREADY_ACTIVE;
    hresult result = guest_accept(data, size);
    if (result != S_OK)
        return result;
    if (clr_info) {
        guest_begin(&settings);
        return CORPROF_E_PROFILER_CANCEL_ACTIVATION;
    }
    is_guest = true;
    settings_read((char *[]){NULL}, &settings);
    result = connect_to(runtime);
    if (result == S_OK) {
        runtime_start();
        hijack_start();
    } else {
        clr_info = NULL;
        connection_close();
    }
    return result;
}

static hresult attach_complete(void)
{
    guest_begin(&settings);
    return S_OK;
}

static bool names_agent(const char *variable)
{
    const char *value = getenv(variable);
    return value && (strcasestr(value, OUR_CLSID) || strcasestr(value, PYROSCOPE_CLSID));
}

/* The DOTNET_ spelling is .NET 11's. */
static bool has_main_slot(void)
{
    return names_agent("CORECLR_PROFILER") || names_agent("DOTNET_PROFILER");
}

/* Unless it has the main slot, which a tracer needs for rewriting methods. */
static hresult load_as_notification_only(struct com_object *self, int32_t *is_notification_only)
{
    (void)self;
    *is_notification_only = is_being_attached || !has_main_slot();
    if (*is_notification_only)
        catch_up_from_samples(&settings);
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
    catch_up_wait();
    images_remove(module);
    return S_OK;
}

static hresult thread_assigned(struct com_object *self, clr_id thread, uint32_t os_thread)
{
    (void)self;
    if ((pid_t)os_thread == current_thread_id())
        hijack_thread_started(thread);
    thread_names_started(thread, (pid_t)os_thread);
    timers_add((pid_t)os_thread);
    return S_OK;
}

static hresult thread_destroyed(struct com_object *self, clr_id thread)
{
    (void)self;
    catch_up_wait();
    hijack_thread_ended(thread);
    thread_names_ended(thread);
    return S_OK;
}

static hresult thread_named(struct com_object *self, clr_id thread, uint32_t length,
                            const wchar *name)
{
    (void)self;
    if (settings.labels_threads || is_guest)
        thread_names_set(thread, name, length);
    return S_OK;
}

static hresult method_compiled(struct com_object *self, clr_id function, hresult status)
{
    (void)self;
    runtime_note_jit();
    if (status >= S_OK)
        methods_add_versions(function, 0, &settings);
    return S_OK;
}

static hresult dynamic_method_compiled(struct com_object *self, clr_id function, hresult status)
{
    (void)self;
    catch_up_note_dynamic(function, false);
    if (status >= S_OK)
        methods_add_dynamic(function, &settings);
    return S_OK;
}

static hresult dynamic_method_unloaded(struct com_object *self, clr_id function)
{
    (void)self;
    catch_up_note_dynamic(function, true);
    methods_remove_dynamic(function);
    return S_OK;
}

static hresult exception_thrown(struct com_object *self, clr_id object)
{
    (void)self;
    fault_mask_unblock();
    subscription_take_exception(object);
    return S_OK;
}

static hresult provider_created(void)
{
    subscription_runtime_is_up();
    return S_OK;
}

/* The parameters after the payload are not needed. */
static hresult event_delivered(struct com_object *self, clr_id provider, uint32_t id,
                               uint32_t version, uint32_t metadata_size, const void *metadata,
                               uint32_t size, const uint8_t *payload)
{
    (void)self;
    (void)provider;
    (void)version;
    (void)metadata_size;
    (void)metadata;
    subscription_take_event(id, payload, size);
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
        0x42350846,                                                 /* 11 */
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

/* The agent's threads are gone in the child of a fork, and may have held any of its locks. */
static void leave_child_alone(void)
{
    fill(callbacks, CALLBACK_SLOTS);
    is_forked_child = true;
    samples_enable(0);
    fault_mask_remove();
}

static hresult create_instance(struct com_object *self, void *outer, const struct guid *wanted,
                               void **result)
{
    static struct com_object profiler = {callbacks};
    com_slot **slots = callbacks;
    (void)self;
    (void)outer;
    if (clr_info) /* for another attach, or named both as the main and as a notification profiler */
        return is_being_attached ? answer_query(&profiler, wanted, result) : E_FAIL;
    if (!callbacks[0])
        pthread_atfork(NULL, NULL, leave_child_alone);
    fill(slots, CALLBACK_SLOTS);
    slots[CALLBACK_INITIALIZE_FOR_ATTACH] = (com_slot *)initialize_for_attach;
    slots[CALLBACK_PROFILER_ATTACH_COMPLETE] = (com_slot *)attach_complete;
    slots[CALLBACK_INITIALIZE] = (com_slot *)initialize;
    slots[CALLBACK_SHUTDOWN] = (com_slot *)shut_down;
    slots[CALLBACK_MODULE_LOAD_FINISHED] = (com_slot *)module_loaded;
    slots[CALLBACK_MODULE_UNLOAD_STARTED] = (com_slot *)module_unloading;
    slots[CALLBACK_THREAD_DESTROYED] = (com_slot *)thread_destroyed;
    slots[CALLBACK_THREAD_ASSIGNED_TO_OS_THREAD] = (com_slot *)thread_assigned;
    slots[CALLBACK_THREAD_NAME_CHANGED] = (com_slot *)thread_named;
    slots[CALLBACK_EVENT_PIPE_EVENT_DELIVERED] = (com_slot *)event_delivered;
    slots[CALLBACK_EVENT_PIPE_PROVIDER_CREATED] = (com_slot *)provider_created;
    slots[CALLBACK_JIT_COMPILATION_FINISHED] = (com_slot *)method_compiled;
    slots[CALLBACK_DYNAMIC_METHOD_JIT_COMPILATION_FINISHED] = (com_slot *)dynamic_method_compiled;
    slots[CALLBACK_DYNAMIC_METHOD_UNLOADED] = (com_slot *)dynamic_method_unloaded;
    slots[CALLBACK_EXCEPTION_THROWN] = (com_slot *)exception_thrown;
    slots[CALLBACK_LOAD_AS_NOTIFICATION_ONLY] = (com_slot *)load_as_notification_only;
    return answer_query(&profiler, wanted, result);
}

ENTRY hresult DllGetClassObject(const struct guid *class_id, const struct guid *wanted,
                                void **result)
{
    static const struct guid ours = {
        0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x45}};
    static const struct guid pyroscopes = {
        0xbd1a650d, 0xac5d, 0x4896, {0xb6, 0x4f, 0xd6, 0xfa, 0x25, 0xd6, 0xb2, 0x6a}};
    static const struct guid for_attach = ATTACH_CLSID;
    static com_slot *slots[FACTORY_SLOTS];
    static struct com_object factory = {slots};
    is_being_attached = memcmp(class_id, &for_attach, sizeof *class_id) == 0;
    if (!is_being_attached && memcmp(class_id, &ours, sizeof ours) != 0 &&
        memcmp(class_id, &pyroscopes, sizeof pyroscopes) != 0) {
        log_line(LOG_ERROR, "CORECLR_PROFILER must be " OUR_CLSID);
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
