#include "agent/runtimes/clr/catch_up.h"

#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/methods.h"

#include <pthread.h>

struct compiled_function {
    clr_id function;
    clr_id rejit;
};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
/* Its own, since a collection cannot start while the callback waits for it. */
static pthread_mutex_t dynamic_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct settings *_Atomic late_settings;
static clr_id going; /* one thread unloads them, so only the last can be half gone */

static struct com_object *list_of(enum com_slots slot)
{
    struct com_object *list;
    return COM_METHOD(clr_info, slot, struct com_object **)(clr_info, &list) == S_OK ? list : NULL;
}

/* Releases the list at its end. */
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

static void adopt_threads(void)
{
    struct text threads = {0};
    struct com_object *list = list_of(INFO_ENUM_THREADS);
    for (clr_id thread; next(list, &thread);) {
        struct adopted_thread adopted = {.thread = thread};
        if (COM_METHOD(clr_info, INFO_GET_THREAD_INFO, clr_id, pid_t *)(clr_info, thread,
                                                                        &adopted.id) == S_OK)
            text_add_bytes(&threads, &adopted, sizeof adopted);
    }
    hijack_adopt((void *)threads.bytes, threads.length / sizeof(struct adopted_thread));
}

void catch_up(const struct settings *settings)
{
    pthread_mutex_lock(&list_lock);
    struct com_object *list = list_of(INFO_ENUM_MODULES);
    for (clr_id module; next(list, &module);)
        images_add(module, settings->analysis_only);
    list = list_of(INFO_ENUM_JITED_FUNCTIONS2);
    for (struct compiled_function method; next(list, &method);)
        methods_add_versions(method.function, method.rejit, settings);
    adopt_threads();
    pthread_mutex_unlock(&list_lock);
}

void catch_up_wait(void)
{
    pthread_mutex_lock(&list_lock);
    pthread_mutex_unlock(&list_lock);
}

void catch_up_from_samples(const struct settings *settings)
{
    late_settings = settings;
}

void catch_up_at(uint64_t address)
{
    clr_id function = 0;
    clr_id rejit = 0;
    int32_t is_dynamic = false;
    if (!late_settings)
        return;
    pthread_mutex_lock(&dynamic_lock);
    bool is_found = COM_METHOD(clr_info, INFO_GET_FUNCTION_FROM_IP3, uint64_t, clr_id *,
                               clr_id *)(clr_info, address, &function, &rejit) == S_OK &&
                    function && function != going &&
                    COM_METHOD(clr_info, INFO_IS_FUNCTION_DYNAMIC, clr_id,
                               int32_t *)(clr_info, function, &is_dynamic) == S_OK;
    if (is_found && is_dynamic)
        methods_add_dynamic(function, late_settings);
    pthread_mutex_unlock(&dynamic_lock);
    if (is_found && !is_dynamic && rejit)
        methods_add_versions(function, rejit, late_settings);
}

void catch_up_note_dynamic(clr_id function, bool is_going)
{
    pthread_mutex_lock(&dynamic_lock);
    if (is_going || going == function)
        going = is_going ? function : 0;
    pthread_mutex_unlock(&dynamic_lock);
}
