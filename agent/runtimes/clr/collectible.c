#include "agent/runtimes/clr/collectible.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/methods.h"
#include "agent/runtimes/clr/types.h"
#include "agent/session/code_history.h"
#include "base/peek.h"
#include "base/vector.h"

#include <pthread.h>
#include <stdlib.h>

struct noted_method {
    uint64_t start;
    uint64_t size;
    uint64_t cookie;
};

struct collectible_module {
    struct collectible_module *next;
    clr_id id;
    struct VECTOR(struct noted_method) methods;
};

/* The caller holds the lock. */
static struct collectible_module **find(struct clr *clr, clr_id id)
{
    struct collectible_module **link = &clr->collectibles.modules;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

void collectible_add_module(struct clr *clr, clr_id id)
{
    pthread_mutex_lock(&clr->collectibles.lock);
    struct collectible_module *module = *find(clr, id) ? NULL : malloc(sizeof *module);
    if (module) {
        *module = (struct collectible_module){.next = clr->collectibles.modules, .id = id};
        clr->collectibles.modules = module;
        clr->collectibles.has_modules = true;
    }
    pthread_mutex_unlock(&clr->collectibles.lock);
}

void collectible_remove_module(struct clr *clr, clr_id id)
{
    pthread_mutex_lock(&clr->collectibles.lock);
    struct collectible_module **link = find(clr, id);
    struct collectible_module *module = *link;
    if (module)
        *link = module->next;
    clr->collectibles.has_modules = clr->collectibles.modules != NULL;
    pthread_mutex_unlock(&clr->collectibles.lock);
    if (!module)
        return;
    const struct noted_method *methods = module->methods.items;
    for (size_t i = 0; i < module->methods.count; i++) {
        struct jitunwind_code code = {.struct_size = sizeof code};
        if (code_look_up(methods[i].start, &code) && code.cookie == methods[i].cookie)
            methods_remove(clr, methods[i].start, methods[i].size);
    }
    vector_free(&module->methods);
    free(module);
}

static void note_module(struct clr *clr, clr_id id, void *argument)
{
    const struct noted_method *method = argument;
    pthread_mutex_lock(&clr->collectibles.lock);
    struct collectible_module *module = *find(clr, id);
    if (module)
        vector_add(&module->methods, *method);
    pthread_mutex_unlock(&clr->collectibles.lock);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_TYPE bounds it
static void visit_type(struct clr *clr, clr_id id, module_visitor *visit, void *argument, int depth)
{
    struct type type;
    uint32_t rank;
    /* The runtime writes to `element` even if the type is not an array, so that must not be `id`.
     */
    for (clr_id element; types_is_array(clr->info, id, &element, &rank);)
        id = element;
    if (depth == DEEPEST_TYPE || !types_describe(clr->info, id, &type))
        return;
    visit(clr, type.module, argument);
    for (uint32_t i = 0; i < type.arguments.count && i < MOST_ARGUMENTS; i++)
        visit_type(clr, type.arguments.types[i], visit, argument, depth + 1);
}

/* Reads a method's class from the runtime's private MethodDescChunk, which starts with it. The
 * method's third byte says how many words lie between the chunk's header and the method. */
static clr_id read_class_of(clr_id function)
{
    enum { CHUNK_INDEX_OFFSET = 2, CHUNK_HEADER_SIZE = 24 };
    uint8_t index;
    clr_id type;
    bool is_read =
        peek_process(function + CHUNK_INDEX_OFFSET, &index, sizeof index) &&
        peek_process(function - index * sizeof type - CHUNK_HEADER_SIZE, &type, sizeof type);
    return is_read ? type : 0;
}

/* The API gives no class for code that is shared between instantiations, although a struct among
 * its type arguments can still be collectible. The private layout is used for those, once it has
 * agreed with the API about another method. */
static clr_id class_of(struct clr *clr, clr_id function, clr_id given)
{
    atomic_bool *is_layout_known = &clr->collectibles.is_layout_known;
    if (given && !*is_layout_known && read_class_of(function) == given)
        *is_layout_known = true;
    return given || !*is_layout_known ? given : read_class_of(function);
}

void collectible_visit_modules(struct clr *clr, clr_id function, module_visitor *visit,
                               void *argument)
{
    struct type method;
    clr_id owner;
    if (!types_describe_method(clr->info, function, &method, &owner))
        return;
    visit(clr, method.module, argument);
    visit_type(clr, class_of(clr, function, owner), visit, argument, 0);
    for (uint32_t i = 0; i < method.arguments.count && i < MOST_ARGUMENTS; i++)
        visit_type(clr, method.arguments.types[i], visit, argument, 0);
}

void collectible_note_method(struct clr *clr, const struct compiled *method, uint64_t cookie,
                             clr_id stub_module)
{
    struct noted_method noted = {method->start, method->size, cookie};
    if (!clr->collectibles.has_modules)
        return;
    if (stub_module)
        note_module(clr, stub_module, &noted);
    else
        collectible_visit_modules(clr, method->function, note_module, &noted);
}
