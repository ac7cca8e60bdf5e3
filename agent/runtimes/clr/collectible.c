#include "agent/runtimes/clr/collectible.h"

#include "agent/runtimes/clr/methods.h"
#include "agent/runtimes/clr/types.h"
#include "agent/session/code_history.h"

#include <pthread.h>
#include <stdlib.h>

struct noted {
    uint64_t start;
    uint64_t size;
    uint64_t cookie;
};

struct module {
    struct module *next;
    clr_id id;
    struct text methods; /* of struct noted */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static atomic_bool has_modules;

/* With the lock. */
static struct module **find(clr_id id)
{
    struct module **link = &modules;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

void collectible_add_module(clr_id id)
{
    pthread_mutex_lock(&lock);
    struct module *module = *find(id) ? NULL : malloc(sizeof *module);
    if (module) {
        *module = (struct module){.next = modules, .id = id};
        modules = module;
        has_modules = true;
    }
    pthread_mutex_unlock(&lock);
}

void collectible_remove_module(clr_id id)
{
    pthread_mutex_lock(&lock);
    struct module **link = find(id);
    struct module *module = *link;
    if (module)
        *link = module->next;
    has_modules = modules != NULL;
    pthread_mutex_unlock(&lock);
    if (!module)
        return;
    const struct noted *methods = (const void *)module->methods.bytes;
    for (size_t i = 0; i < module->methods.length / sizeof *methods; i++) {
        struct jitunwind_code code = {.struct_size = sizeof code};
        if (registered_look_up(methods[i].start, &code) && code.cookie == methods[i].cookie)
            methods_remove(methods[i].start, methods[i].size);
    }
    text_free(&module->methods);
    free(module);
}

static void note_module(clr_id id, const struct noted *method)
{
    pthread_mutex_lock(&lock);
    struct module *module = *find(id);
    if (module)
        text_add_bytes(&module->methods, method, sizeof *method);
    pthread_mutex_unlock(&lock);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_TYPE bounds it
static void note_type(clr_id id, const struct noted *method, int depth)
{
    struct type type;
    uint32_t rank;
    while (types_is_array(id, &id, &rank))
        continue;
    if (depth == DEEPEST_TYPE || !types_describe(id, &type))
        return;
    note_module(type.module, method);
    for (uint32_t i = 0; i < type.arguments.count && i < MOST_ARGUMENTS; i++)
        note_type(type.arguments.types[i], method, depth + 1);
}

void collectible_note_method(const struct compiled *method, uint64_t cookie, clr_id stub_module)
{
    const struct noted noted = {method->start, method->size, cookie};
    struct type described;
    clr_id owner;
    if (!has_modules)
        return;
    if (stub_module) {
        note_module(stub_module, &noted);
    } else if (types_describe_method(method->function, &described, &owner)) {
        note_module(described.module, &noted);
        note_type(owner, &noted, 0);
        for (uint32_t i = 0; i < described.arguments.count && i < MOST_ARGUMENTS; i++)
            note_type(described.arguments.types[i], &noted, 0);
    }
}
