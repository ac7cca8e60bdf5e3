/* How CoreCLR loads the agent: it calls DllGetClassObject for a class factory, asks that for a
 * profiler, and calls the profiler's Initialize. */
#include "agent/entry/profiler.h"

#include "agent/entry/assemble.h"
#include "agent/entry/entry.h"
#include "agent/outputs/connection.h"
#include "agent/protocol/attach.h"
#include "agent/protocol/preload.h"
#include "agent/samplers/cpu/cpu.h"

#include <dlfcn.h>
#include <string.h>

/* A process may start after the command has stopped listening, which is no fault. */
static bool connect_to_command(struct session *session)
{
    int error = connection_add(session);
    if (error)
        log_line(error == ENOENT ? LOG_INFO : LOG_ERROR,
                 "not profiling: cannot connect to jitunwind record: %s", strerror(error));
    return !error;
}

/* Under `jitunwind record`, a host that loads CoreCLR late may have a session already. */
static void end_native_session(void)
{
    preload_retire *retire = (preload_retire *)dlsym(RTLD_DEFAULT, PRELOAD_RETIRE);
    if (retire)
        retire();
    else
        (void)dlerror();
}

static hresult initialize(struct clr_profiler *profiler, struct com_object *runtime)
{
    struct settings *settings = &profiler->settings;
    end_native_session();
    settings_read(environ, settings);
    if (!settings->is_whole) {
        log_line(LOG_ERROR, "not profiling: out of memory");
        return E_FAIL;
    }
    if (!settings->is_enabled)
        return CORPROF_E_PROFILER_CANCEL_ACTIVATION;
    struct session *session = session_create(profiler->clr.agent, &profiler->clr.runtime, settings);
    if (!session)
        return E_FAIL;
    hresult result = settings->collector.length && !connect_to_command(session)
                         ? CORPROF_E_PROFILER_CANCEL_ACTIVATION
                         : clr_connect(&profiler->clr, runtime, &settings->kinds);
    if (result == S_OK)
        pyroscope_claim_names();
    if (result == S_OK && settings->kinds)
        assemble_and_start(session, true);
    else
        session_destroy(session);
    return result;
}

static bool names_agent(const char *variable)
{
    const char *value = getenv(variable);
    return value && (strcasestr(value, OUR_CLSID) || strcasestr(value, PYROSCOPE_CLSID));
}

/* The runtime has one main profiler, which a tracer needs for rewriting methods, and any number
 * that only get notifications. The DOTNET_ spelling of the variable is .NET 11's. */
static hresult load_as_notification_only(struct clr_profiler *profiler,
                                         int32_t *is_notification_only)
{
    *is_notification_only = profiler->is_being_attached ||
                            !(names_agent("CORECLR_PROFILER") || names_agent("DOTNET_PROFILER"));
    profiler->clr.catch_up.uses_samples =
        profiler->clr.catch_up.uses_samples || *is_notification_only;
    return S_OK;
}

/* This also serves as AddRef and Release, since the objects are never freed. */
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
    fill(the_agent.clr_profiler->callback_slots, CALLBACK_SLOTS);
    the_agent.is_forked_child = true;
    queue_enable(&the_agent.queue, 0);
    cpu_sampler_leave_child(&the_agent);
}

static hresult create_instance(struct com_object *factory, void *outer, const struct guid *wanted,
                               void **result)
{
    struct clr_profiler *profiler = the_agent.clr_profiler;
    (void)factory;
    (void)outer;
    /* It may have been named both as the main profiler and as a notification profiler. */
    if (profiler->clr.info && !profiler->is_being_attached)
        return E_FAIL;
    return answer_query(&profiler->clr.callbacks, wanted, result);
}

static struct clr_profiler *create_profiler(void)
{
    struct clr_profiler *profiler = session_allocate(sizeof *profiler);
    if (!profiler)
        return NULL;
    com_slot **slots = profiler->callback_slots;
    clr_init(&profiler->clr, &the_agent, &profiler->settings);
    fill(slots, CALLBACK_SLOTS);
    clr_fill_callbacks(slots);
    slots[CALLBACK_INITIALIZE] = (com_slot *)initialize;
    slots[CALLBACK_INITIALIZE_FOR_ATTACH] = (com_slot *)attach_initialize;
    slots[CALLBACK_PROFILER_ATTACH_COMPLETE] = (com_slot *)attach_complete;
    slots[CALLBACK_LOAD_AS_NOTIFICATION_ONLY] = (com_slot *)load_as_notification_only;
    profiler->clr.callbacks.slots = slots;
    fill(profiler->factory_slots, FACTORY_SLOTS);
    profiler->factory_slots[FACTORY_CREATE_INSTANCE] = (com_slot *)create_instance;
    profiler->factory.slots = profiler->factory_slots;
    the_agent.clr_profiler = profiler;
    pthread_atfork(NULL, NULL, leave_child_alone);
    return profiler;
}

ENTRY hresult DllGetClassObject(const struct guid *class_id, const struct guid *wanted,
                                void **result)
{
    static const struct guid ours = {
        0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x45}};
    static const struct guid pyroscopes = {
        0xbd1a650d, 0xac5d, 0x4896, {0xb6, 0x4f, 0xd6, 0xfa, 0x25, 0xd6, 0xb2, 0x6a}};
    static const struct guid for_attach = ATTACH_CLSID;
    bool is_being_attached = memcmp(class_id, &for_attach, sizeof *class_id) == 0;
    if (!is_being_attached && memcmp(class_id, &ours, sizeof ours) != 0 &&
        memcmp(class_id, &pyroscopes, sizeof pyroscopes) != 0) {
        log_line(LOG_ERROR, "CORECLR_PROFILER must be " OUR_CLSID);
        return E_FAIL;
    }
#ifndef __GLIBC__ /* the agent for glibc fails to load on musl */
    if (dlsym(RTLD_DEFAULT, "_rtld_global_ro")) {
        log_line(LOG_ERROR,
                 "not profiling: this is the agent for musl, and the process uses glibc");
        return E_FAIL;
    }
    (void)dlerror();
#endif
    struct clr_profiler *profiler =
        the_agent.clr_profiler ? the_agent.clr_profiler : create_profiler();
    if (!profiler)
        return E_FAIL;
    profiler->is_being_attached = is_being_attached;
    return answer_query(&profiler->factory, wanted, result);
}
