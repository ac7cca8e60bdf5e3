#include "agent/runtimes/clr/source/source.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/ready_to_run.h"
#include "agent/runtimes/clr/source/debug_info.h"
#include "agent/runtimes/clr/source/overloads.h"
#include "agent/runtimes/clr/types.h"
#include "profile/model/catalog.h"

#include <string.h>

enum { KNOWN_METHODS = 2039 }; /* a prime, since ids are aligned */

struct known_method {
    clr_id function;
    clr_id module;
    uint32_t token;
    uint32_t stable_name; /* where that starts in `names`, or 0 if the method has only one name */
    char *names;
};

static void forget_methods(struct sources *sources)
{
    for (size_t i = 0; sources->methods && i < KNOWN_METHODS; i++)
        free(sources->methods[i].names);
    free(sources->methods);
    sources->methods = NULL;
}

static bool is_dynamic(struct clr *clr, clr_id function)
{
    int32_t answer = true;
    COM_METHOD(clr->info, INFO_IS_FUNCTION_DYNAMIC, clr_id, int32_t *)
    (clr->info, function, &answer);
    return answer;
}

static bool describe(struct clr *clr, clr_id function, struct known_method *method)
{
    struct type type;
    clr_id owner;
    struct text stable = {0};
    struct text names = {0};
    if (is_dynamic(clr, function) || !types_describe_method(clr->info, function, &type, &owner) ||
        !names_add_method(clr, &stable, function)) {
        text_free(&stable);
        return false;
    }
    text_add(&names, text_string(&stable));
    const struct assembly_tables *assembly = metadata_tables(clr, type.module);
    if (assembly)
        overloads_add_parameters(&names, assembly, type.token);
    bool has_two_names = names.length > stable.length;
    code_name_cut_to_limit(&names);
    size_t after_name = names.length + 1;
    if (has_two_names) {
        code_name_cut_to_limit(&stable);
        text_add_bytes(&names, "", 1);
        text_add(&names, text_string(&stable));
    }
    char *copy = names.failed || stable.failed ? NULL : malloc(names.length + 1);
    if (copy) {
        free(method->names);
        *method = (struct known_method){function, type.module, type.token,
                                        has_two_names ? (uint32_t)after_name : 0,
                                        memcpy(copy, text_string(&names), names.length + 1)};
    }
    text_free(&stable);
    text_free(&names);
    return copy != NULL;
}

/* The result is valid until the next call. It is NULL for a method that has no metadata. */
static const struct known_method *method_of(struct clr *clr, clr_id function)
{
    struct sources *sources = &clr->sources;
    if (!sources->methods)
        sources->methods = calloc(KNOWN_METHODS, sizeof *sources->methods);
    if (!sources->methods || !function)
        return NULL;
    struct known_method *method = &sources->methods[function % KNOWN_METHODS];
    return method->function == function || describe(clr, function, method) ? method : NULL;
}

/* Each part of a compiled method is registered with the same cookie. */
static uint64_t start_of_method(const struct jitunwind_code *part)
{
    struct jitunwind_code before = {.struct_size = sizeof before};
    uint64_t start = part->start;
    while (code_look_up(start - 1, &before) && before.cookie == part->cookie)
        start = before.start;
    return start;
}

static void read_compiled(struct clr *clr, const struct jitunwind_code *part, uint64_t address,
                          struct il_stack *stack)
{
    struct debug_format format;
    const struct compiled method = {.function = stack->frames[0].function,
                                    .start = start_of_method(part)};
    uint64_t info = code_header_debug_info(peek_process, &method);
    if (info && debug_format_of_jit(clr->major_version, HOST_IS_ARM64, &format))
        debug_info_find(peek_process, info, &format, (uint32_t)(address - method.start), stack);
}

static void read_precompiled(struct clr *clr, const struct jitunwind_code *image, clr_id module,
                             uint64_t address, struct il_stack *stack)
{
    struct debug_format format;
    unsigned version;
    uint64_t start = images_method_start(clr, stack->frames[0].function, image);
    uint64_t base = start && start <= address ? images_base(clr, module, image) : 0;
    uint64_t info =
        base ? ready_to_run_debug_info(peek_process, base, start, HOST_IS_ARM64, &version) : 0;
    if (info && debug_format_of_image(version, &format))
        debug_info_find(peek_process, info, &format, (uint32_t)(address - start), stack);
}

/* The runtime trusts an id, so one that came from its private data must at least be readable. */
static bool may_be_method(clr_id function)
{
    uint64_t word;
    return function % sizeof word == 0 && peek_process(function, &word, sizeof word);
}

/* Adds the frames from the outermost inwards, up to the first that has no name. */
static uint32_t add_frames(struct clr *clr, struct catalog *catalog, uint64_t address,
                           const struct il_stack *stack)
{
    uint32_t location = 0;
    for (const struct il_position *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        const struct known_method *method =
            !location || may_be_method(frame->function) ? method_of(clr, frame->function) : NULL;
        if (!method)
            break;
        struct source_line source =
            pdb_files_find(clr, &clr->sources.pdbs, method->module, method->token, frame->offset);
        location = catalog_frame(
            catalog,
            &(struct frame_description){
                .address = address,
                .name = method->names,
                .stable_name = method->stable_name ? method->names + method->stable_name : NULL,
                .file = source.file,
                .line = source.line,
                .inlined_into = location});
        if (!location)
            break;
    }
    return location;
}

/* A dynamic method has no source, and it can be freed at any moment. Other code stays valid for as
 * long as it is registered and the lock is held. */
static bool is_safe_to_ask_about(const struct sampled_code *code, struct jitunwind_code *registered)
{
    char name[sizeof DYNAMIC_PREFIX];
    return code_look_up(code->address, registered) && registered->cookie == code->cookie &&
           jitunwind_lookup((const void *)(uintptr_t)code->address, registered, name,
                            sizeof name) == 0 &&
           registered->cookie == code->cookie && strcmp(name, DYNAMIC_PREFIX) != 0;
}

static uint32_t locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code)
{
    struct jitunwind_code registered = {.struct_size = sizeof registered};
    clr_id rejit = 0;
    clr_id function =
        is_safe_to_ask_about(code, &registered) ? names_version_at(clr, code->address, &rejit) : 0;
    const struct known_method *method = method_of(clr, function);
    struct il_stack stack = {1, {{function, IL_UNKNOWN}}};
    if (!method)
        return 0;
    /* A rejit id means that another profiler has rewritten the IL, which the PDB describes. */
    if (cookie_is(code->cookie, COOKIE_METHOD) && !rejit)
        read_compiled(clr, &registered, code->address, &stack);
    else if (cookie_is(code->cookie, COOKIE_IMAGE) &&
             pdb_files_cover(clr, &clr->sources.pdbs, method->module))
        read_precompiled(clr, &registered, method->module, code->address, &stack);
    /* Code that was running kept the modules of its inlined methods loaded. If a module has started
     * to unload since then, it may be one of those. */
    code->is_partial = stack.depth > 1 && code->removals < clr->sources.removals_after_unload;
    if (code->is_partial)
        stack.depth = 1;
    return add_frames(clr, catalog, code->address, &stack);
}

uint32_t source_locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code)
{
    if (!cookie_is(code->cookie, COOKIE_METHOD) && !cookie_is(code->cookie, COOKIE_IMAGE))
        return 0; /* it is another JIT's */
    pthread_mutex_lock(&clr->sources.lock);
    uint32_t location = locate(clr, catalog, code);
    pthread_mutex_unlock(&clr->sources.lock);
    return location;
}

void source_remove_module(struct clr *clr, clr_id module)
{
    pthread_mutex_lock(&clr->sources.lock);
    /* This counts as a removal even if the module had no code. Relaxed, as code_history.h says. */
    clr->sources.removals_after_unload =
        atomic_fetch_add_explicit(&clr->agent->code.removal_count, 1, memory_order_relaxed) + 1;
    forget_methods(&clr->sources);
    pdb_files_remove(&clr->sources.pdbs, module);
    pthread_mutex_unlock(&clr->sources.lock);
}

void source_forget(struct clr *clr)
{
    pthread_mutex_lock(&clr->sources.lock);
    forget_methods(&clr->sources);
    pdb_files_free(&clr->sources.pdbs);
    pthread_mutex_unlock(&clr->sources.lock);
}
