#include "walk/libraries.h"

#include "walk/cache.h"

enum { MOST_LIBRARIES = 512 };

/* Written once, before is_live is first set, and never reused. */
struct library {
    atomic_bool is_live;
    struct range code;
    struct identity identity;
};

static struct library libraries[MOST_LIBRARIES];
static _Atomic unsigned claimed; /* relaxed: is_live orders each entry's contents */

static const struct library *end_of_libraries(void)
{
    unsigned count = atomic_load_explicit(&claimed, memory_order_relaxed);
    return libraries + (count < MOST_LIBRARIES ? count : MOST_LIBRARIES);
}

static bool is_live(const struct library *library)
{
    /* Acquire: its fields are set, and the rules of what it replaced are gone. */
    return atomic_load_explicit(&library->is_live, memory_order_acquire);
}

bool libraries_note(const struct module *module)
{
    const struct library *end = end_of_libraries();
    for (struct library *old = libraries; old < end; old++) {
        if (!is_live(old) || (!range_holds(old->code, module->code.start) &&
                              !range_holds(module->code, old->code.start)))
            continue;
        if (old->code.start == module->code.start && old->identity.word == module->identity.word)
            return true;
        cache_invalidate(old->code.start, old->code.size + 1);
        atomic_store_explicit(&old->is_live, false, memory_order_release); /* see is_live */
    }
    if (end == libraries + MOST_LIBRARIES)
        return false;
    unsigned index = atomic_fetch_add_explicit(&claimed, 1, memory_order_relaxed);
    if (index >= MOST_LIBRARIES)
        return false;
    libraries[index].code = module->code;
    libraries[index].identity = module->identity;
    atomic_store_explicit(&libraries[index].is_live, true, memory_order_release); /* see is_live */
    return true;
}

struct range libraries_verify(uint64_t address)
{
    const struct library *end = end_of_libraries();
    for (const struct library *library = libraries; library < end; library++) {
        if (is_live(library) && range_holds(library->code, address) &&
            module_is_loaded(library->identity))
            return library->code;
    }
    return (struct range){0};
}
