#include "agent/runtimes/clr/metadata.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/ready_to_run.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { DISPENSER_OPEN_SCOPE_ON_MEMORY = 5, OPEN_READ_ONLY = 0x10 };

struct module_metadata {
    struct module_metadata *next;
    clr_id id;
    uint64_t base;
    bool is_flat;
    /* The rest is filled in when it is first needed. */
    bool has_sought_tables;
    bool has_sought_import;
    struct assembly_tables *tables;
    struct com_object *import;
};

static const struct guid import2 = {
    0xfce5efa0, 0x8bba, 0x4f8e, {0xa0, 0x36, 0x8f, 0x20, 0x22, 0xb0, 0x84, 0x66}};

static void find_dispenser(struct clr *clr)
{
    static const struct guid class_id = {
        0xe5cb7a31, 0x7512, 0x11d2, {0x89, 0xce, 0x00, 0x80, 0xc7, 0x92, 0xe5, 0xd8}};
    static const struct guid interface = {
        0x809c652e, 0x7396, 0x11d2, {0x97, 0x71, 0x00, 0xa0, 0xc9, 0xb4, 0xd5, 0x0c}};
    hresult (*get)(const struct guid *, const struct guid *, struct com_object **);
    Dl_info runtime;
    void *library = dladdr(clr->info->slots, &runtime)
                        ? dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    /* A single-file application has the runtime in its program. */
    *(void **)&get = dlsym(library ? library : RTLD_DEFAULT, "MetaDataGetDispenser");
    if (!get || get(&class_id, &interface, &clr->metadata.dispenser) != S_OK)
        clr->metadata.dispenser = NULL;
    (void)dlerror();
}

/* The caller holds the lock. */
static struct module_metadata **find(struct clr *clr, clr_id id)
{
    struct module_metadata **link = &clr->metadata.buckets[id % METADATA_BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

void metadata_add_module(struct clr *clr, clr_id id, uint64_t base, bool is_flat)
{
    pthread_mutex_lock(&clr->metadata.lock);
    if (!clr->metadata.has_sought_dispenser)
        find_dispenser(clr);
    clr->metadata.has_sought_dispenser = true;
    struct module_metadata **link = find(clr, id);
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct module_metadata){.id = id, .base = base, .is_flat = is_flat};
    pthread_mutex_unlock(&clr->metadata.lock);
}

void metadata_remove_module(struct clr *clr, clr_id id)
{
    pthread_mutex_lock(&clr->metadata.lock);
    struct module_metadata **link = find(clr, id);
    struct module_metadata *module = *link;
    if (module)
        *link = module->next;
    pthread_mutex_unlock(&clr->metadata.lock);
    if (module && module->import)
        com_release(module->import);
    if (module)
        free(module->tables);
    free(module);
}

static void open_tables(struct module_metadata *module)
{
    uint64_t address;
    uint32_t size;
    struct assembly_tables *tables = malloc(sizeof *tables);
    if (tables &&
        ready_to_run_metadata(peek_process, module->base, module->is_flat, &address, &size) &&
        assembly_open((struct span){(const uint8_t *)(uintptr_t)address, size}, tables))
        module->tables = tables;
    else
        free(tables);
    module->has_sought_tables = true;
}

const struct assembly_tables *metadata_tables(struct clr *clr, clr_id id)
{
    pthread_mutex_lock(&clr->metadata.lock);
    struct module_metadata *module = *find(clr, id);
    if (module && !module->has_sought_tables)
        open_tables(module);
    const struct assembly_tables *tables = module ? module->tables : NULL;
    pthread_mutex_unlock(&clr->metadata.lock);
    return tables;
}

static void open_own(struct clr *clr, struct module_metadata *module)
{
    uint64_t address;
    uint32_t size;
    if (!ready_to_run_metadata(peek_process, module->base, module->is_flat, &address, &size) ||
        COM_METHOD(clr->metadata.dispenser, DISPENSER_OPEN_SCOPE_ON_MEMORY, uint64_t, uint32_t,
                   uint32_t, const struct guid *,
                   struct com_object **)(clr->metadata.dispenser, address, size, OPEN_READ_ONLY,
                                         &import2, &module->import) != S_OK)
        module->import = NULL;
    module->has_sought_import = true;
}

struct com_object *metadata_open(struct clr *clr, clr_id id)
{
    pthread_mutex_lock(&clr->metadata.lock);
    struct module_metadata *module = *find(clr, id);
    if (module && clr->metadata.dispenser && !module->has_sought_import)
        open_own(clr, module);
    struct com_object *import = module ? module->import : NULL;
    if (import)
        ((uint32_t(*)(struct com_object *))import->slots[SLOT_ADD_REF])(import);
    pthread_mutex_unlock(&clr->metadata.lock);
    return import ? import : metadata_open_in_runtime(clr, id);
}

struct com_object *metadata_open_in_runtime(struct clr *clr, clr_id id)
{
    return com_open_metadata(clr->info, id, &import2);
}
