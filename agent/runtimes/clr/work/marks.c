/* A stack gets one kind of work at most, so that the kinds' shares add up. It is the work that the
 * innermost frames do, and its frame goes where the stack entered the runtime. */
#include "agent/runtimes/clr/work/marks.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/work/work_names.h"
#include "profile/symbols/native.h"

#include <string.h>

struct named_stack {
    struct clr *clr;
    struct catalog *catalog;
    uint32_t *locations; /* innermost first */
    size_t depth;
};

/* Native frames that follow one another, from `first` up to but not including `end`. */
struct run {
    size_t first;
    size_t end;
    bool is_in_runtime;
    size_t entry; /* the outermost frame that is in the runtime's code */
};

static struct frame_description frame_at(const struct named_stack *stack, size_t index)
{
    return catalog_describe(stack->catalog, stack->locations[index]);
}

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static struct run run_from(const struct named_stack *stack, size_t first)
{
    const struct code_map *map = &stack->clr->work.map;
    struct run run = {.first = first, .end = first};
    for (; run.end < stack->depth && frame_at(stack, run.end).mapping; run.end++) {
        /* A single-file program's entry point is in the same file as the runtime. */
        bool is_root = run.end + 1 == stack->depth && run.is_in_runtime;
        uint64_t address = frame_at(stack, run.end).address;
        if (!is_root &&
            (range_holds(map->runtime.code, address) || range_holds(map->jit.code, address))) {
            run.is_in_runtime = true;
            run.entry = run.end;
        }
    }
    return run;
}

static bool has_witness(const struct named_stack *stack, const struct run *run,
                        struct witness *witness)
{
    const struct address_range code = stack->clr->work.map.runtime.code;
    for (size_t i = run->first; i <= run->entry; i++) {
        if (witness_has(witness, code, frame_at(stack, i).address))
            return true;
    }
    return false;
}

static bool is_compiling(const struct named_stack *stack, const struct run *run)
{
    struct clr_work *work = &stack->clr->work;
    if (work->map.jit.code.start == work->map.runtime.code.start)
        return has_witness(stack, run, &work->compiler);
    for (size_t i = run->first; i <= run->entry; i++) {
        if (range_holds(work->map.jit.code, frame_at(stack, i).address))
            return true;
    }
    return false;
}

/* These two return NULL if the work cannot be told. */

static const char *called_work_of(const struct named_stack *stack, const struct run *run)
{
    uint64_t function = native_function_or(frame_at(stack, run->entry).address);
    const char *frame = code_map_frame_of(&stack->clr->work.map, function);
    /* This method's FCall may jump to a function that is in no table. */
    if (!frame && run->end < stack->depth &&
        starts_with(frame_at(stack, run->end).name, "System!Buffer.BulkMoveWithWriteBarrier"))
        return WRITE_BARRIER_FRAME;
    return frame;
}

static const char *other_work_of(const struct named_stack *stack, const struct run *run,
                                 const struct sample *sample)
{
    struct clr_work *work = &stack->clr->work;
    bool has_managed_caller = sample_first_managed(sample) < sample->depth;
    if (has_witness(stack, run, &work->type_loader))
        return TYPE_LOADER_FRAME;
    if (has_witness(stack, run, &work->exception_dispatch))
        return EXCEPTION_FRAME;
    if (has_managed_caller)
        return called_work_of(stack, run);
    if (strstr(sample->thread_name, ".NET Tiered"))
        return "[runtime: tiered compilation]";
    return strstr(sample->thread_name, ".NET Finalizer") ? "[runtime: finalizer]" : NULL;
}

/* From .NET 9, much of the dispatch of an exception is managed code. */
static bool dispatches_exception(const char *method)
{
    static const char *const types[] = {"System.Runtime!EH.", "System.Runtime!StackFrameIterator.",
                                        "System.Runtime.ExceptionServices!InternalCalls."};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (starts_with(method, types[i]))
            return true;
    }
    return false;
}

/* Returns the native frames that called such code, if that is what follows the innermost ones. */
static struct run find_managed_dispatch(const struct named_stack *stack,
                                        const struct run *innermost)
{
    size_t end = innermost->end;
    while (end < stack->depth && dispatches_exception(frame_at(stack, end).name))
        end++;
    return end > innermost->end ? run_from(stack, end) : (struct run){0};
}

/* The new frame becomes the caller of the run's entry. */
static void insert(struct named_stack *stack, const struct run *run, const char *name)
{
    uint32_t *place = stack->locations + run->entry + 1;
    memmove(place + 1, place, (stack->depth++ - run->entry - 1) * sizeof *place);
    *place = catalog_location(stack->catalog, 0, 0, name, "");
}

static void insert_compilation(struct named_stack *stack, const struct run *run,
                               const struct thread_activity *activity)
{
    struct text method = {0};
    struct text frame = {0};
    insert(stack, run, JIT_FRAME);
    if (activity->compiled && work_add_compiled_name(stack->clr, &method, activity)) {
        code_name_cut_to_limit(&method);
        text_format(&frame, "[compiling %s]", text_string(&method));
    }
    if (frame.length && !method.failed)
        insert(stack, run, frame.bytes);
    text_free(&method);
    text_free(&frame);
}

size_t marks_add(struct session *session, const struct sample *sample, uint32_t *locations,
                 size_t depth)
{
    struct named_stack stack = {clr_of(session->runtime), &session->window.catalog, locations,
                                depth};
    code_map_update(&stack.clr->work.map, session->runtime->library);
    const struct run run = run_from(&stack, 0);
    const struct run dispatch = find_managed_dispatch(&stack, &run);
    const char *other;
    if (run.is_in_runtime && sample->activity.is_collecting)
        insert(&stack, &run, COLLECTOR_FRAME);
    else if (run.is_in_runtime && is_compiling(&stack, &run))
        insert_compilation(&stack, &run, &sample->activity);
    else if (dispatch.is_in_runtime)
        insert(&stack, &dispatch, EXCEPTION_FRAME);
    else if (run.is_in_runtime && (other = other_work_of(&stack, &run, sample)))
        insert(&stack, &run, other);
    return stack.depth;
}
