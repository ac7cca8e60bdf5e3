#include "agent/runtimes/clr/work/work.h"

#include "agent/runtimes/clr/async/async.h"
#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/work/marks.h"
#include "agent/runtimes/clr/work/work_names.h"
#include "base/clock.h"

/* COR_PRF_SUSPEND_REASON. A background collection's second pause is a preparation. */
enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_GC_PREP = 7 };

static hresult compilation_started(struct clr *clr, clr_id function)
{
    activity_set_compiled(&clr->agent->activity, function);
    witness_take(&clr->work.compiler);
    return S_OK;
}

/* One call shows where the type loader is, so this asks for no more. */
static hresult class_loading(struct clr *clr)
{
    witness_take(&clr->work.type_loader);
    clr_update_callbacks(clr);
    return S_OK;
}

void work_note_compiled(struct clr *clr)
{
    activity_set_compiled(&clr->agent->activity, 0);
}

/* No callback ends a compilation that fails, but its exception follows. */
void work_note_throw(struct clr *clr)
{
    activity_set_compiled(&clr->agent->activity, 0);
    witness_take(&clr->work.exception_dispatch);
}

void work_note_unload(struct clr *clr, clr_id function)
{
    pthread_mutex_lock(&clr->work.unload_lock);
    activity_count_unload(&clr->agent->activity, function);
    pthread_mutex_unlock(&clr->work.unload_lock);
}

static bool add_method_name(struct clr *clr, struct text *name, clr_id function)
{
    int32_t is_dynamic = false;
    if (COM_METHOD(clr->info, INFO_IS_FUNCTION_DYNAMIC, clr_id, int32_t *)(clr->info, function,
                                                                           &is_dynamic) != S_OK)
        return false;
    return is_dynamic ? names_add_dynamic(clr, name, function) != 0
                      : names_add_method(clr, name, function);
}

bool work_add_compiled_name(struct clr *clr, struct text *name,
                            const struct thread_activity *activity)
{
    pthread_mutex_lock(&clr->work.unload_lock);
    bool is_loaded =
        activity_unloads(&clr->agent->activity, activity->compiled) == activity->unloads;
    bool is_added = is_loaded && add_method_name(clr, name, activity->compiled);
    pthread_mutex_unlock(&clr->work.unload_lock);
    return is_added;
}

/* The runtime holds its list of threads from this callback to the next, so pauses never overlap. */
static hresult suspension_started(struct clr *clr, uint32_t reason)
{
    struct activity *activity = &clr->agent->activity;
    bool is_for_collection = reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_GC_PREP;
    catch_up_note_suspension(clr, reason);
    activity->collector = is_for_collection ? (uintptr_t)pthread_self() : 0;
    clr->work.pause_start = is_for_collection ? now(CLOCK_MONOTONIC) : 0;
    return S_OK;
}

/* This is where the runtime's own measure of a pause ends. It may come on another thread. */
static hresult suspension_ending(struct clr *clr)
{
    struct agent *agent = clr->agent;
    int64_t start = atomic_exchange(&clr->work.pause_start, 0);
    agent->activity.collector = 0;
    if (start && agent->keeps_times && queue_wanted_kinds(&agent->queue))
        pauses_add(&agent->pauses, (struct gc_pause){start, now(CLOCK_MONOTONIC)},
                   &agent->queue.wake);
    return S_OK;
}

static hresult resumption_started(struct clr *clr)
{
    async_note_resuming(clr);
    return suspension_ending(clr);
}

void work_fill_callbacks(com_slot *slots[CALLBACK_SLOTS])
{
    slots[CALLBACK_CLASS_LOAD_STARTED] = (com_slot *)class_loading;
    slots[CALLBACK_JIT_COMPILATION_STARTED] = (com_slot *)compilation_started;
    slots[CALLBACK_DYNAMIC_METHOD_JIT_COMPILATION_STARTED] = (com_slot *)compilation_started;
    slots[CALLBACK_RUNTIME_SUSPEND_STARTED] = (com_slot *)suspension_started;
    slots[CALLBACK_RUNTIME_SUSPEND_ABORTED] = (com_slot *)suspension_ending;
    slots[CALLBACK_RUNTIME_RESUME_STARTED] = (com_slot *)resumption_started;
}

static bool add_stub_name(struct runtime *runtime, struct text *name, uint64_t address)
{
    struct clr *clr = clr_of(runtime);
    code_map_update(&clr->work.map, runtime->library);
    /* The runtime has filled its table of helpers by the time that it loads the application. */
    if (clr->has_application && code_map_is_write_barrier(&clr->work.map, address)) {
        text_add(name, WRITE_BARRIER_FRAME);
        return true;
    }
    const char *kind = code_map_stub_kind(&clr->work.map, clr->major_version, address);
    if (kind)
        text_format(name, "[stub: %s]", kind);
    return kind != NULL;
}

void work_init(struct clr *clr)
{
    pthread_mutex_init(&clr->work.unload_lock, NULL);
    activity_start(&clr->agent->activity);
    clr->runtime.add_stub_name = add_stub_name;
    clr->runtime.mark_work = marks_add;
}
