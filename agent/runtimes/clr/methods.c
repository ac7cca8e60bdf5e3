#include "agent/runtimes/clr/methods.h"

#include "agent/runtimes/clr/async/async.h"
#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/collectible.h"
#include "agent/runtimes/clr/names.h"
#include "agent/session/code_history.h"
#include "base/log.h"
#include "profile/model/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* In bytes. A smaller method is still found, since the pointer to its header lies before it. */
enum { SMALLEST_METHOD = 4 };

enum { MOST_VERSIONS = 64 };

struct code_range {
    uint64_t start;
    uint64_t size;
};

struct owner {
    struct clr *clr;
    const char *name;
    uint64_t cookie;
};

void methods_remove(struct clr *clr, uint64_t start, uint64_t size)
{
    for (uint64_t address = start; address < start + size;) {
        struct jitunwind_code code = {.struct_size = sizeof code};
        if (!code_look_up(address, &code)) {
            address += SMALLEST_METHOD;
            continue;
        }
        if (cookie_is(code.cookie, COOKIE_METHOD))
            code_history_remove(&clr->agent->code, &code);
        address = code.start + code.size;
    }
}

static bool register_part(void *argument, struct jitunwind_method *part)
{
    const struct owner *owner = argument;
    part->name = owner->name;
    part->cookie = owner->cookie;
    part->flags = JITUNWIND_CODE_TRUSTED;
    atomic_fetch_add_explicit(&owner->clr->parts_registered, 1, memory_order_relaxed);
    int error = jitunwind_register(part);
    if (error == -EEXIST) { /* the code that was here was freed with no callback */
        log_line(LOG_DEBUG, "%s replaces other code", owner->name);
        methods_remove(owner->clr, (uintptr_t)part->code, part->code_size);
        error = jitunwind_register(part);
    }
    if (error == -ENOMEM)
        LOG_ONCE(LOG_WARN, "out of memory: some methods will have no names");
    return error == 0;
}

static bool has_room(struct clr *clr)
{
    unsigned most_methods = clr->settings->most_methods;
    if (atomic_load_explicit(&clr->parts_registered, memory_order_relaxed) < most_methods)
        return true; /* this saves adding up the library's statistics */
    struct jitunwind_stats stats = {.struct_size = sizeof stats};
    if (jitunwind_get_stats(&stats) != 0 || stats.methods < most_methods)
        return true;
    limits_count(LIMIT_METHODS, 1);
    LOG_ONCE(LOG_WARN,
             "JITUNWIND_MAX_METHODS is reached; new methods are analysed and have no names");
    return false;
}

/* Registers one version of a method, and returns its cookie or 0. */
static uint64_t add(struct clr *clr, const struct compiled *method, struct text *name)
{
    if (!has_room(clr))
        return 0;
    code_name_cut_to_limit(name);
    struct owner owner = {clr, text_string(name),
                          code_history_new_cookie(&clr->agent->code, COOKIE_METHOD)};
    log_line(LOG_DEBUG, "0x%" PRIx64 " %" PRIu64 " %s", method->start, method->size, owner.name);
    const struct code_view view = code_view_around(method->start, method->size);
    if (clr->settings->analysis_only ||
        !code_header_parts(CLR_FORMAT, &view, method, register_part, &owner)) {
        struct jitunwind_method whole = {.struct_size = sizeof whole,
                                         .code = (const void *)(uintptr_t)method->start,
                                         .code_size = method->size};
        if (register_part(&owner, &whole) && !clr->settings->analysis_only)
            LOG_ONCE(LOG_WARN, "cannot read the JIT's unwind data for %s; such code is analysed",
                     owner.name);
    }
    return owner.cookie;
}

/* GetCodeInfo4 takes where code starts, and GetCodeInfo2 a method that has one version. */
static bool find_range(struct clr *clr, enum com_slots slot, uint64_t key, struct code_range *range)
{
    uint32_t count = 0;
    return COM_METHOD(clr->info, slot, uint64_t, uint32_t, uint32_t *,
                      struct code_range *)(clr->info, key, 1, &count, range) == S_OK &&
           count > 0 && range->start && range->size;
}

/* ReadyToRun code counts as a version too. */
static bool is_registered(uint64_t start)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    return code_look_up(start, &code) &&
           (code.start == start || cookie_is(code.cookie, COOKIE_IMAGE));
}

void methods_add_versions(struct clr *clr, clr_id function, clr_id rejit)
{
    uint64_t starts[MOST_VERSIONS];
    uint32_t count = 0;
    struct text name = {0};
    if (COM_METHOD(clr->info, INFO_GET_NATIVE_CODE_START_ADDRESSES, clr_id, clr_id, uint32_t,
                   uint32_t *,
                   uint64_t *)(clr->info, function, rejit, MOST_VERSIONS, &count, starts) < S_OK)
        return;
    for (uint32_t i = 0; i < count && i < MOST_VERSIONS; i++) {
        struct code_range range;
        if (!starts[i] || is_registered(starts[i]) ||
            !find_range(clr, INFO_GET_CODE_INFO4, starts[i], &range))
            continue;
        if (name.length == 0)
            names_add_method(clr, &name, function);
        const struct compiled method = {function, range.start, range.size};
        collectible_note_method(clr, &method, add(clr, &method, &name), 0);
    }
    async_note_method(clr, text_string(&name));
    text_free(&name);
}

void methods_add_dynamic(struct clr *clr, clr_id function)
{
    static const char stub[] = DYNAMIC_PREFIX "IL_STUB";
    struct code_range range;
    struct text name = {0};
    if (!find_range(clr, INFO_GET_CODE_INFO2, function, &range))
        return;
    const struct compiled method = {function, range.start, range.size};
    clr_id module = names_add_dynamic(clr, &name, function);
    uint64_t cookie = add(clr, &method, &name);
    if (module && strncmp(text_string(&name), stub, strlen(stub)) == 0)
        collectible_note_method(clr, &method, cookie, module);
    text_free(&name);
}

void methods_remove_dynamic(struct clr *clr, clr_id function)
{
    struct code_range range;
    if (find_range(clr, INFO_GET_CODE_INFO2, function, &range))
        methods_remove(clr, range.start, range.size);
}
