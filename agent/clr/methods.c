#include "clr/methods.h"

#include "clr/code_header.h"
#include "clr/host.h"
#include "clr/names.h"
#include "profile/registered.h"
#include "util/limits.h"
#include "util/log.h"

#include <errno.h>
#include <inttypes.h>

enum { SMALLEST_METHOD = 4 }; /* with its header's pointer, if not without */

struct owner {
    const char *name;
    uint64_t cookie;
};

void methods_remove(uint64_t start, uint64_t size)
{
    for (uint64_t address = start; address < start + size;) {
        struct jitunwind_code code = {.struct_size = sizeof code};
        int error = jitunwind_lookup((const void *)(uintptr_t)address, &code, NULL, 0);
        if (error) {
            address += error == -ENOENT ? SMALLEST_METHOD : 0;
            continue;
        }
        if ((code.cookie & COOKIE_KIND_MASK) == COOKIE_METHOD) {
            registered_keep_name(code.start, code.cookie);
            jitunwind_unregister((const void *)(uintptr_t)code.start);
        }
        address = code.start + code.size;
    }
}

static bool register_part(void *argument, struct jitunwind_method *part)
{
    const struct owner *owner = argument;
    part->name = owner->name;
    part->cookie = owner->cookie;
    int error = jitunwind_register(part);
    if (error == -EEXIST) { /* the code that was here went without an event */
        log_line(LOG_DEBUG, "%s replaces other code", owner->name);
        methods_remove((uintptr_t)part->code, part->code_size);
        error = jitunwind_register(part);
    }
    if (error == -ENOMEM)
        LOG_ONCE(LOG_WARN, "out of memory: some methods will have no names");
    return error == 0;
}

static void add_name(struct text *name, const struct method_event *event)
{
    if (!event->is_dynamic && names_add_method(name, event->method))
        return;
    text_add_utf16(name, event->type.units, event->type.count);
    text_add(name, ".");
    text_add_utf16(name, event->name.units, event->name.count);
}

static bool has_room(unsigned most_methods)
{
    struct jitunwind_stats stats = {.struct_size = sizeof stats};
    if (jitunwind_get_stats(&stats) != 0 || stats.methods < most_methods)
        return true;
    limits_count(LIMIT_METHODS, 1);
    LOG_ONCE(LOG_WARN,
             "JITUNWIND_MAX_METHODS is reached; new methods are analysed and have no names");
    return false;
}

void methods_add(const struct method_event *event, const struct settings *settings)
{
    bool analysis_only = settings->analysis_only;
    static _Atomic uint64_t serial; /* relaxed: it only has to differ */
    if (event->is_helper || !has_room(settings->most_methods))
        return;
    struct text name = {0};
    add_name(&name, event);
    names_cut_to_limit(&name);
    struct owner owner = {text_string(&name),
                          COOKIE_METHOD |
                              atomic_fetch_add_explicit(&serial, 1, memory_order_relaxed)};
    log_line(LOG_DEBUG, "0x%" PRIx64 " %" PRIu32 " %s%s", event->start, event->size, owner.name,
             event->is_osr ? " (OSR)" : "");
    if (analysis_only ||
        !code_header_parts(CLR_FORMAT, peek_process, event, register_part, &owner)) {
        struct jitunwind_method whole = {.struct_size = sizeof whole,
                                         .code = (const void *)(uintptr_t)event->start,
                                         .code_size = event->size};
        if (register_part(&owner, &whole) && !analysis_only)
            LOG_ONCE(LOG_WARN, "cannot read the JIT's unwind data for %s; such code is analysed",
                     owner.name);
    }
    text_free(&name);
}
