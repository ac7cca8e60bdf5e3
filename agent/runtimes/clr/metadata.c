#include "agent/runtimes/clr/metadata.h"

#include "agent/runtimes/clr/ready_to_run.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { BUCKETS = 251, DISPENSER_OPEN_SCOPE_ON_MEMORY = 5, OPEN_READ_ONLY = 0x10 };

struct module {
    struct module *next;
    clr_id id;
    uint64_t base; /* 0 once it has been tried */
    bool is_flat;
    struct com_object *import;
};

static const struct guid import2 = {
    0xfce5efa0, 0x8bba, 0x4f8e, {0xa0, 0x36, 0x8f, 0x20, 0x22, 0xb0, 0x84, 0x66}};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *buckets[BUCKETS];
static struct com_object *dispenser;

static void find_dispenser(void)
{
    static const struct guid class_id = {
        0xe5cb7a31, 0x7512, 0x11d2, {0x89, 0xce, 0x00, 0x80, 0xc7, 0x92, 0xe5, 0xd8}};
    static const struct guid interface = {
        0x809c652e, 0x7396, 0x11d2, {0x97, 0x71, 0x00, 0xa0, 0xc9, 0xb4, 0xd5, 0x0c}};
    hresult (*get)(const struct guid *, const struct guid *, struct com_object **);
    Dl_info runtime;
    void *library = dladdr(clr_info->slots, &runtime)
                        ? dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    /* A single-file application has the runtime in its program. */
    *(void **)&get = dlsym(library ? library : RTLD_DEFAULT, "MetaDataGetDispenser");
    if (!get || get(&class_id, &interface, &dispenser) != S_OK)
        dispenser = NULL;
    (void)dlerror();
}

/* With the lock. */
static struct module **find(clr_id id)
{
    struct module **link = &buckets[id % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

void metadata_add_module(clr_id id, uint64_t base, bool is_flat)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_dispenser);
    pthread_mutex_lock(&lock);
    struct module **link = find(id);
    if (dispenser && !*link && (*link = malloc(sizeof **link)))
        **link = (struct module){.id = id, .base = base, .is_flat = is_flat};
    pthread_mutex_unlock(&lock);
}

void metadata_remove_module(clr_id id)
{
    pthread_mutex_lock(&lock);
    struct module **link = find(id);
    struct module *module = *link;
    if (module)
        *link = module->next;
    pthread_mutex_unlock(&lock);
    if (module && module->import)
        com_release(module->import);
    free(module);
}

static void open_own(struct module *module)
{
    uint64_t address;
    uint32_t size;
    if (!ready_to_run_metadata(peek_process, module->base, module->is_flat, &address, &size) ||
        COM_METHOD(dispenser, DISPENSER_OPEN_SCOPE_ON_MEMORY, uint64_t, uint32_t, uint32_t,
                   const struct guid *, struct com_object **)(
            dispenser, address, size, OPEN_READ_ONLY, &import2, &module->import) != S_OK)
        module->import = NULL;
    module->base = 0;
}

struct com_object *metadata_open(clr_id id)
{
    pthread_mutex_lock(&lock);
    struct module *module = *find(id);
    if (module && module->base)
        open_own(module);
    struct com_object *import = module ? module->import : NULL;
    if (import)
        ((uint32_t(*)(struct com_object *))import->slots[SLOT_ADD_REF])(import);
    pthread_mutex_unlock(&lock);
    return import ? import : metadata_open_runtimes(id);
}

struct com_object *metadata_open_runtimes(clr_id id)
{
    return com_open_metadata(id, &import2);
}
