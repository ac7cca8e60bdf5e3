/* The runtime unloads an assembly in four steps: it takes the modules off its list, destroys them,
 * pauses to take their code off its list, and frees the methods and types. So it can give us a
 * method whose module is gone, and most calls about such a method crash. list_lock holds up the
 * second step and the fourth, and a method is used only if its modules are still listed. */
#include "agent/runtimes/clr/catch_up.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/methods.h"
#include "agent/runtimes/clr/names.h"
#include "base/intern.h"
#include "base/vector.h"

#include <pthread.h>

enum { SUSPEND_FOR_UNLOAD = 2 }; /* COR_PRF_SUSPEND_FOR_APPDOMAIN_SHUTDOWN */

/* For check_module. */
struct module_check {
    const struct intern_table *loaded;
    bool has_failed;
};

/* COR_PRF_FUNCTION */
struct compiled_function {
    clr_id function;
    clr_id unused;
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

/* Call this after getting the methods that are to be checked. A module that one of them needs is
 * then missing from the result only if it is being unloaded. */
static struct intern_table list_loaded_modules(struct clr *clr)
{
    struct intern_table loaded = {0};
    struct com_object *list = list_of(clr, INFO_ENUM_MODULES);
    for (clr_id module; next(list, &module);)
        intern(&loaded, &module, sizeof module);
    return loaded;
}

static void check_module(struct clr *clr, clr_id module, void *argument)
{
    struct module_check *check = argument;
    (void)clr;
    check->has_failed |= !intern_find(check->loaded, &module, sizeof module);
}

static bool is_loaded(struct clr *clr, const struct intern_table *loaded, clr_id function)
{
    struct module_check check = {.loaded = loaded};
    collectible_visit_modules(clr, function, check_module, &check);
    return !check.has_failed;
}

void catch_up(struct clr *clr)
{
    pthread_mutex_lock(&clr->catch_up.list_lock);
    /* Listing the threads waits for the end of any pause that began before callbacks were on. */
    adopt_threads(clr);
    struct com_object *list = list_of(clr, INFO_ENUM_MODULES);
    for (clr_id module; next(list, &module);)
        images_add(clr, module);
    clr->catch_up.has_listed_images = true;
    /* EnumJITedFunctions2 reads each method's module, and so would crash inside the runtime. */
    list = list_of(clr, INFO_ENUM_JITED_FUNCTIONS);
    struct intern_table loaded = list_loaded_modules(clr);
    for (struct compiled_function method; next(list, &method);) {
        if (is_loaded(clr, &loaded, method.function))
            methods_add_versions(clr, method.function, 0);
    }
    intern_free(&loaded);
    pthread_mutex_unlock(&clr->catch_up.list_lock);
}

void catch_up_wait(struct clr *clr)
{
    pthread_mutex_lock(&clr->catch_up.list_lock);
    pthread_mutex_unlock(&clr->catch_up.list_lock);
}

void catch_up_note_suspension(struct clr *clr, uint32_t reason)
{
    if (reason == SUSPEND_FOR_UNLOAD)
        clr->catch_up.unloader = (uintptr_t)pthread_self();
}

void catch_up_note_resumed(struct clr *clr)
{
    uintptr_t self = (uintptr_t)pthread_self();
    if (atomic_compare_exchange_strong(&clr->catch_up.unloader, &self, 0))
        catch_up_wait(clr);
}

static void add_if_rewritten(struct clr *clr, clr_id function, uint64_t address)
{
    struct intern_table loaded = list_loaded_modules(clr);
    clr_id rejit = 0;
    if (is_loaded(clr, &loaded, function) && names_version_at(clr, address, &rejit) && rejit)
        methods_add_versions(clr, function, rejit);
    intern_free(&loaded);
}

void catch_up_at(struct clr *clr, uint64_t address)
{
    int32_t is_dynamic = false;
    if (!clr->catch_up.uses_samples)
        return;
    pthread_mutex_lock(&clr->catch_up.list_lock);
    pthread_mutex_lock(&clr->catch_up.dynamic_lock);
    clr_id function = names_method_at(clr, address);
    bool is_found = function && function != clr->catch_up.going &&
                    COM_METHOD(clr->info, INFO_IS_FUNCTION_DYNAMIC, clr_id,
                               int32_t *)(clr->info, function, &is_dynamic) == S_OK;
    if (is_found && is_dynamic)
        methods_add_dynamic(clr, function);
    pthread_mutex_unlock(&clr->catch_up.dynamic_lock);
    if (is_found && !is_dynamic)
        add_if_rewritten(clr, function, address);
    pthread_mutex_unlock(&clr->catch_up.list_lock);
}

void catch_up_note_dynamic(struct clr *clr, clr_id function, bool is_going)
{
    pthread_mutex_lock(&clr->catch_up.dynamic_lock);
    if (is_going || clr->catch_up.going == function)
        clr->catch_up.going = is_going ? function : 0;
    pthread_mutex_unlock(&clr->catch_up.dynamic_lock);
}
