/* CoreCLR's implementation of `struct runtime`. */
#include "agent/runtimes/clr/clr.h"

#include "agent/runtimes/clr/funclets.h"
#include "agent/runtimes/clr/names.h"

#include <string.h>

static const char *application(struct runtime *runtime)
{
    return clr_of(runtime)->has_application ? clr_of(runtime)->application : NULL;
}

static bool add_precompiled_name(struct runtime *runtime, struct text *name, uint64_t address)
{
    clr_id function = names_method_at(clr_of(runtime), address);
    return function && names_add_method(clr_of(runtime), name, function);
}

static void register_code_at(struct runtime *runtime, uint64_t address)
{
    catch_up_at(clr_of(runtime), address);
}

static bool is_funclet(struct runtime *runtime, uint64_t address, uint64_t cookie)
{
    return funclets_hold(clr_of(runtime), address, cookie);
}

static uint32_t locate_source(struct runtime *runtime, struct catalog *catalog,
                              struct sampled_code *code)
{
    return source_locate(clr_of(runtime), catalog, code);
}

static void add_thread_name(struct runtime *runtime, struct text *name, pid_t id,
                            const char *kernel_name)
{
    thread_names_add(clr_of(runtime), name, id, kernel_name);
}

static bool is_collector_thread(const char *kernel_name)
{
    return strstr(kernel_name, ".NET Server GC") || strstr(kernel_name, ".NET BGC");
}

static void start_events(struct runtime *runtime, const struct settings *settings)
{
    events_start(clr_of(runtime), settings);
}

static void cancel_events(struct runtime *runtime)
{
    events_cancel(clr_of(runtime));
}

static void stop_events(struct runtime *runtime)
{
    events_stop(clr_of(runtime));
    clr_drop_callbacks(clr_of(runtime));
    source_forget(clr_of(runtime));
}

static const char *unreported_lock_frame(struct runtime *runtime)
{
    return events_miss_managed_locks(clr_of(runtime)) ? "System.Threading!Lock.TryEnterSlow" : NULL;
}

static struct collections_done collections_done(struct runtime *runtime)
{
    const struct events *events = &clr_of(runtime)->events;
    return (struct collections_done){events->last_finished, events->last_full_finished};
}

static bool is_alive(struct runtime *runtime, void *handle)
{
    struct com_object *info = clr_of(runtime)->info;
    uint64_t object = 0;
    COM_METHOD(info, INFO_GET_OBJECT_ID_FROM_HANDLE, void *, uint64_t *)(info, handle, &object);
    return object != 0;
}

static void destroy_handle(struct runtime *runtime, void *handle)
{
    struct com_object *info = clr_of(runtime)->info;
    COM_METHOD(info, INFO_DESTROY_HANDLE, void *)(info, handle);
}

void clr_init(struct clr *clr, struct agent *agent, const struct settings *settings)
{
    pthread_mutex_init(&clr->metadata.lock, NULL);
    pthread_mutex_init(&clr->collectibles.lock, NULL);
    pthread_mutex_init(&clr->composites.lock, NULL);
    pthread_mutex_init(&clr->catch_up.list_lock, NULL);
    pthread_mutex_init(&clr->catch_up.dynamic_lock, NULL);
    pthread_mutex_init(&clr->thread_names.lock, NULL);
    pthread_mutex_init(&clr->sources.lock, NULL);
    clr->agent = agent;
    clr->settings = settings;
    clr->runtime = (struct runtime){.name = ".NET",
                                    .version = clr->version,
                                    .unknown_code = "[runtime stub]",
                                    .application = application,
                                    .add_precompiled_name = add_precompiled_name,
                                    .register_code_at = register_code_at,
                                    .is_funclet = is_funclet,
                                    .locate_source = locate_source,
                                    .trace_async_callers = async_trace,
                                    .name_async_callers = async_name,
                                    .add_thread_name = add_thread_name,
                                    .is_collector_thread = is_collector_thread,
                                    .start_events = start_events,
                                    .cancel_events = cancel_events,
                                    .stop_events = stop_events,
                                    .unreported_lock_frame = unreported_lock_frame,
                                    .collections_done = collections_done,
                                    .is_alive = is_alive,
                                    .destroy_handle = destroy_handle};
    work_init(clr);
    async_init(clr);
}
