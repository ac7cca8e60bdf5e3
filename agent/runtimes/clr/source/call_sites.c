#include "agent/runtimes/clr/source/call_sites.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/source/il_calls.h"

enum { INFO_GET_IL_FUNCTION_BODY = 22, LARGEST_BODY = 64 << 10 };

/* A method that has no metadata has no module. */
static struct known_method method_of(struct clr *clr, clr_id function)
{
    const struct known_method *method = known_methods_find(clr, &clr->sources.methods, function);
    return method ? *method : (struct known_method){0};
}

/* If the IL cannot be read, it may call anything. */
static struct il_calls find_calls(struct clr *clr, clr_id caller_id, clr_id callee_id)
{
    const struct known_method caller = method_of(clr, caller_id);
    const struct known_method callee = method_of(clr, callee_id);
    const struct assembly_tables *tables = metadata_tables(clr, caller.module);
    const struct assembly_tables *callees_tables = metadata_tables(clr, callee.module);
    struct il_calls calls = {.has_others = true};
    uint64_t address;
    uint32_t size;
    if (!tables || !callees_tables ||
        COM_METHOD(clr->info, INFO_GET_IL_FUNCTION_BODY, clr_id, uint32_t, uint64_t *,
                   uint32_t *)(clr->info, caller.module, caller.token, &address, &size) != S_OK ||
        size > LARGEST_BODY)
        return calls;
    uint8_t *body = malloc(size);
    if (body && peek_process(address, body, size))
        calls =
            il_calls_find((struct span){body, size}, tables,
                          (struct il_callee){assembly_member_name(callees_tables, callee.token),
                                             callee.module == caller.module ? callee.token : 0});
    free(body);
    return calls;
}

static bool has_lines(struct clr *clr, clr_id function)
{
    clr_id module = method_of(clr, function).module;
    return module && pdb_files_cover(clr, &clr->sources.pdbs, module);
}

static void take_if_sure(struct il_position *caller, struct il_calls calls)
{
    if (calls.count == 1 && !calls.has_others)
        caller->offset = calls.offset;
}

void call_sites_check(struct clr *clr, struct il_stack *stack, clr_id callee)
{
    const uint32_t mapped_depth = stack->depth;
    for (; stack->depth > 1; stack->depth--) {
        struct il_calls calls = find_calls(clr, stack->frames[stack->depth - 1].function, callee);
        if (calls.count > 0 || calls.has_others)
            break;
    }
    struct il_position *caller = &stack->frames[stack->depth - 1];
    if (stack->depth < mapped_depth && has_lines(clr, caller->function))
        take_if_sure(caller, find_calls(clr, caller->function, callee));
}

void call_sites_complete(struct clr *clr, struct il_stack *stack)
{
    for (struct il_position *caller = stack->frames; caller + 1 < stack->frames + stack->depth;
         caller++) {
        if (caller->offset == IL_UNKNOWN && has_lines(clr, caller->function))
            take_if_sure(caller, find_calls(clr, caller->function, caller[1].function));
    }
}
