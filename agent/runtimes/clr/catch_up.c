#include "agent/runtimes/clr/catch_up.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/methods.h"
#include "base/vector.h"

#include <pthread.h>

struct compiled_function {
    clr_id function;
    clr_id rejit;
};

static struct com_object *list_of(struct clr *clr, enum com_slots slot)
{
    struct com_object *list;
    return COM_METHOD(clr->info, slot, struct com_object **)(clr->info, &list) == S_OK ? list
                                                                                       : NULL;
}

/* Reads the next element of one of the runtime's lists, and releases the list at its end. */
static bool next(struct com_object *list, void *element)
{
    uint32_t count = 0;
    if (list && COM_METHOD(list, ENUMERATOR_NEXT, uint32_t, void *, uint32_t *)(list, 1, element,
                                                                                &count) != S_OK)
        count = 0;
    if (list && count == 0)
        com_release(list);
    return count > 0;
}

static void adopt_threads(struct clr *clr)
{
    struct VECTOR(struct adopted_thread) threads = {0};
    struct com_object *list = list_of(clr, INFO_ENUM_THREADS);
    for (clr_id thread; next(list, &thread);) {
        struct adopted_thread adopted = {.thread = thread};
        if (COM_METHOD(clr->info, INFO_GET_THREAD_INFO, clr_id, pid_t *)(clr->info, thread,
                                                                         &adopted.id) == S_OK)
            vector_add(&threads, adopted);
    }
    hijack_adopt(&clr->hijacks, threads.items, threads.count);
}

void catch_up(struct clr *clr)
{
    pthread_mutex_lock(&clr->catch_up.list_lock);
    struct com_object *list = list_of(clr, INFO_ENUM_MODULES);
    for (clr_id module; next(list, &module);)
        images_add(clr, module);
    clr->catch_up.has_listed_images = true;
    list = list_of(clr, INFO_ENUM_JITED_FUNCTIONS2);
    for (struct compiled_function method; next(list, &method);)
        methods_add_versions(clr, method.function, method.rejit);
    adopt_threads(clr);
    pthread_mutex_unlock(&clr->catch_up.list_lock);
}

void catch_up_wait(struct clr *clr)
{
    pthread_mutex_lock(&clr->catch_up.list_lock);
    pthread_mutex_unlock(&clr->catch_up.list_lock);
}

void catch_up_at(struct clr *clr, uint64_t address)
{
    clr_id function = 0;
    clr_id rejit = 0;
    int32_t is_dynamic = false;
    if (!clr->catch_up.uses_samples)
        return;
    pthread_mutex_lock(&clr->catch_up.dynamic_lock);
    bool is_found = COM_METHOD(clr->info, INFO_GET_FUNCTION_FROM_IP3, uint64_t, clr_id *,
                               clr_id *)(clr->info, address, &function, &rejit) == S_OK &&
                    function && function != clr->catch_up.going &&
                    COM_METHOD(clr->info, INFO_IS_FUNCTION_DYNAMIC, clr_id,
                               int32_t *)(clr->info, function, &is_dynamic) == S_OK;
    if (is_found && is_dynamic)
        methods_add_dynamic(clr, function);
    pthread_mutex_unlock(&clr->catch_up.dynamic_lock);
    if (is_found && !is_dynamic && rejit)
        methods_add_versions(clr, function, rejit);
}

void catch_up_note_dynamic(struct clr *clr, clr_id function, bool is_going)
{
    pthread_mutex_lock(&clr->catch_up.dynamic_lock);
    if (is_going || clr->catch_up.going == function)
        clr->catch_up.going = is_going ? function : 0;
    pthread_mutex_unlock(&clr->catch_up.dynamic_lock);
}
