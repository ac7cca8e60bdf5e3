#include "agent/runtimes/clr/source/source.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/code_header.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/ready_to_run.h"
#include "agent/runtimes/clr/source/call_sites.h"
#include "profile/model/catalog.h"

#include <string.h>

static const struct known_method *method_of(struct clr *clr, clr_id function)
{
    return known_methods_find(clr, &clr->sources.methods, function);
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
    if (!info || !debug_format_of_jit(clr->major_version, HOST_IS_ARM64, &format))
        return;
    if (debug_info_find(peek_process, info, &format, (uint32_t)(address - method.start), stack))
        clr->sources.has_seen_tree = true;
    else if (stack->frames[0].offset != IL_UNKNOWN)
        clr->sources.reads_without_tree++;
}

/* The runtime keeps the tree for all methods or for none, and has no call that says which. */
static bool may_have_trees(const struct sources *sources)
{
    enum { CONVINCING = 16 };
    return sources->has_seen_tree || sources->reads_without_tree < CONVINCING;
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

/* Adds the frames from the outermost inwards, up to the first that has no name. */
static uint32_t add_frames(struct clr *clr, struct catalog *catalog, uint64_t address,
                           const struct il_stack *stack)
{
    uint32_t location = 0;
    for (const struct il_position *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        const struct known_method *method = method_of(clr, frame->function);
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

/* A dynamic method has no source, and it can be freed at any moment, so it gives 0. */
static clr_id method_at(struct clr *clr, struct code_address at, struct jitunwind_code *registered,
                        clr_id *rejit)
{
    char name[sizeof DYNAMIC_PREFIX];
    *registered = (struct jitunwind_code){.struct_size = sizeof *registered};
    bool is_ours = cookie_is(at.cookie, COOKIE_METHOD) || cookie_is(at.cookie, COOKIE_IMAGE);
    bool is_safe =
        is_ours &&
        jitunwind_lookup((const void *)(uintptr_t)at.address, registered, name, sizeof name) == 0 &&
        registered->cookie == at.cookie && strcmp(name, DYNAMIC_PREFIX) != 0;
    return is_safe ? names_version_at(clr, at.address, rejit) : 0;
}

static void check_inlined(struct clr *clr, const struct sampled_code *code, struct il_stack *stack)
{
    struct jitunwind_code registered;
    clr_id rejit;
    clr_id callee = method_at(clr, code->callee, &registered, &rejit);
    if (callee)
        call_sites_check(clr, stack, callee);
    call_sites_complete(clr, stack);
}

static uint32_t locate(struct clr *clr, struct catalog *catalog, const struct sampled_code *code)
{
    struct jitunwind_code registered;
    clr_id rejit = 0;
    clr_id function = method_at(clr, code->frame, &registered, &rejit);
    const struct known_method *method = method_of(clr, function);
    struct il_stack stack = {.depth = 1, .frames = {{function, IL_UNKNOWN}}};
    if (!method)
        return 0;
    bool has_pdb = pdb_files_cover(clr, &clr->sources.pdbs, method->module);
    /* A rejit id means that another profiler has rewritten the IL, which the PDB describes. */
    if (cookie_is(code->frame.cookie, COOKIE_METHOD) && !rejit &&
        (has_pdb || may_have_trees(&clr->sources)))
        read_compiled(clr, &registered, code->frame.address, &stack);
    else if (cookie_is(code->frame.cookie, COOKIE_IMAGE) && has_pdb)
        read_precompiled(clr, &registered, method->module, code->frame.address, &stack);
    if (stack.depth > 1)
        check_inlined(clr, code, &stack);
    return add_frames(clr, catalog, code->frame.address, &stack);
}

uint32_t source_locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code)
{
    pthread_mutex_lock(&clr->sources.lock);
    /* Code that is running keeps everything loaded that it needs: its module, and those of its type
     * arguments and inlined methods. A module that has started to unload since may be one of them.
     * Only ReadyToRun code never needs one that can unload. */
    code->is_too_old = code->removals < clr->sources.removals_after_unload &&
                       !cookie_is(code->frame.cookie, COOKIE_IMAGE);
    uint32_t location = code->is_too_old ? 0 : locate(clr, catalog, code);
    pthread_mutex_unlock(&clr->sources.lock);
    return location;
}

void source_remove_module(struct clr *clr, clr_id module)
{
    pthread_mutex_lock(&clr->sources.lock);
    /* This counts as a removal even if the module had no code. Relaxed, as code_history.h says. */
    clr->sources.removals_after_unload =
        atomic_fetch_add_explicit(&clr->agent->code.removal_count, 1, memory_order_relaxed) + 1;
    known_methods_free(&clr->sources.methods);
    pdb_files_remove(&clr->sources.pdbs, module);
    pthread_mutex_unlock(&clr->sources.lock);
}

void source_forget(struct clr *clr)
{
    pthread_mutex_lock(&clr->sources.lock);
    known_methods_free(&clr->sources.methods);
    pdb_files_free(&clr->sources.pdbs);
    pthread_mutex_unlock(&clr->sources.lock);
}
