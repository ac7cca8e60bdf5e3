/* The methods of ICorProfilerCallback that tell of modules, methods, threads and events. Parameters
 * after the last one that is needed are left out. */
#include "agent/runtimes/clr/clr.h"

#include "agent/runtimes/clr/methods.h"
#include "agent/samplers/cpu/cpu.h"

static hresult module_loaded(struct clr *clr, clr_id module, hresult status)
{
    if (status >= S_OK)
        images_add(clr, module);
    return S_OK;
}

static hresult module_unloading(struct clr *clr, clr_id module)
{
    catch_up_wait(clr);
    work_note_unload(clr, 0);
    async_note_unload(clr);
    images_remove(clr, module);
    return S_OK;
}

static hresult thread_assigned(struct clr *clr, clr_id thread, uint32_t os_thread)
{
    if ((pid_t)os_thread == current_thread_id())
        hijack_thread_started(&clr->hijacks, thread);
    events_note_thread(clr);
    thread_names_started(clr, thread, (pid_t)os_thread);
    session_thread_started(clr->agent, (pid_t)os_thread);
    return S_OK;
}

static hresult thread_destroyed(struct clr *clr, clr_id thread)
{
    catch_up_wait(clr);
    hijack_thread_ended(&clr->hijacks, thread);
    thread_names_ended(clr, thread);
    return S_OK;
}

static hresult thread_named(struct clr *clr, clr_id thread, uint32_t length, const wchar *name)
{
    if (clr->settings->labels_threads || clr->is_attached)
        thread_names_set(clr, thread, name, length);
    return S_OK;
}

static hresult method_compiled(struct clr *clr, clr_id function, hresult status)
{
    clr_note_jit(clr);
    /* Until an attach has registered the images, a method's precompiled version would be taken for
     * the JIT's. The list of compiled methods is read afterwards, and has this one. */
    if (status >= S_OK && (!clr->is_attached || clr->catch_up.has_listed_images))
        methods_add_versions(clr, function, 0);
    work_note_compiled(clr);
    return S_OK;
}

static hresult dynamic_method_compiled(struct clr *clr, clr_id function, hresult status)
{
    catch_up_note_dynamic(clr, function, false);
    if (status >= S_OK)
        methods_add_dynamic(clr, function);
    work_note_compiled(clr);
    return S_OK;
}

static hresult dynamic_method_unloaded(struct clr *clr, clr_id function)
{
    catch_up_note_dynamic(clr, function, true);
    work_note_unload(clr, function);
    methods_remove_dynamic(clr, function);
    return S_OK;
}

static hresult exception_thrown(struct clr *clr, clr_id object)
{
    cpu_sampler_note_throw(clr->agent);
    work_note_throw(clr);
    events_take_exception(clr, object);
    return S_OK;
}

static hresult runtime_suspended(struct clr *clr)
{
    async_note_suspended(clr);
    return S_OK;
}

static hresult runtime_resumed(struct clr *clr)
{
    catch_up_note_resumed(clr);
    return S_OK;
}

static hresult provider_created(struct clr *clr)
{
    events_note_provider(clr);
    return S_OK;
}

static hresult event_delivered(struct clr *clr, clr_id provider, uint32_t id, uint32_t version,
                               uint32_t metadata_size, const void *metadata, uint32_t size,
                               const uint8_t *payload)
{
    (void)version;
    (void)metadata_size;
    (void)metadata;
    events_take(clr, provider, id, payload, size);
    return S_OK;
}

static hresult shut_down(struct clr *clr)
{
    session_finish(clr->agent);
    return S_OK;
}

void clr_fill_callbacks(com_slot *slots[CALLBACK_SLOTS])
{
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
    slots[CALLBACK_RUNTIME_SUSPEND_FINISHED] = (com_slot *)runtime_suspended;
    slots[CALLBACK_RUNTIME_RESUME_FINISHED] = (com_slot *)runtime_resumed;
    work_fill_callbacks(slots);
}
