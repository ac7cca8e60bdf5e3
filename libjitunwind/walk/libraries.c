#include "walk/libraries.h"

#include "walk/cache.h"

enum { MAX_LIBRARIES = 1024 };

/* An entry is written once, before is_live is first set, and is never reused. The modules are in a
 * separate array, so that a search touches few cache lines. */
static struct library {
    atomic_bool is_live;
    struct range code;
} libraries[MAX_LIBRARIES];
static struct elf_module modules[MAX_LIBRARIES];
static _Atomic unsigned claimed; /* relaxed: is_live orders each entry's contents */

static unsigned library_count(void)
{
    unsigned count = atomic_load_explicit(&claimed, memory_order_relaxed);
    return count < MAX_LIBRARIES ? count : MAX_LIBRARIES;
}

static bool is_live(unsigned index)
{
    /* Acquire: a live entry's fields are set, and the rules of the library that it replaced are
     * gone. */
    return atomic_load_explicit(&libraries[index].is_live, memory_order_acquire);
}

static bool record_library(const struct elf_module *module)
{
    unsigned count = library_count();
    for (unsigned index = 0; index < count; index++) {
        if (!is_live(index))
            continue;
        struct range old = libraries[index].code;
        if (!range_holds(old, module->code.start) && !range_holds(module->code, old.start))
            continue;
        if (old.start == module->code.start &&
            modules[index].identity.word == module->identity.word)
            return true;
        cache_invalidate(old.start, old.size + 1);
        /* Release: see is_live. */
        atomic_store_explicit(&libraries[index].is_live, false, memory_order_release);
    }
    if (count == MAX_LIBRARIES)
        return false;
    unsigned index = atomic_fetch_add_explicit(&claimed, 1, memory_order_relaxed);
    if (index >= MAX_LIBRARIES)
        return false;
    libraries[index].code = module->code;
    modules[index] = *module;
    /* Release: see is_live. */
    atomic_store_explicit(&libraries[index].is_live, true, memory_order_release);
    return true;
}

bool libraries_is_loaded(struct walk_state *state, struct identity identity)
{
    uint64_t mark = identity.word ^ identity.extent;
    if (state->identity != mark && !module_is_loaded(identity, &state->budget))
        return false;
    state->identity = mark;
    return true;
}

const struct elf_module *libraries_verify(struct walk_state *state, uint64_t address)
{
    for (unsigned index = library_count(); index-- > 0;) {
        if (is_live(index) && range_holds(libraries[index].code, address) &&
            (modules[index].is_permanent || libraries_is_loaded(state, modules[index].identity))) {
            state->library = libraries[index].code;
            return &modules[index];
        }
    }
    return NULL;
}

const struct elf_module *libraries_locate(struct walk_state *state, struct reader *memory,
                                          const struct site_request *request,
                                          struct elf_module *storage, bool *is_recorded)
{
    uint64_t address = position_address(request->position);
    const struct elf_module *known = libraries_verify(state, address);
    *is_recorded = true;
    if (known || !module_find_loaded(memory, address, storage))
        return known;
    if (storage->is_permanent || request->is_live)
        module_locate_frames(storage, memory->budget);
    *is_recorded = (storage->is_permanent || storage->identity.extent) && record_library(storage);
    return storage;
}
