/* Finding a resumed method's box and what awaits it, in a signal handler.
 *
 * MoveNext has an exception handler that needs `this`, so it keeps that in one word of its frame.
 * Nothing says which, so every word is tried until the worker has given a hint. The true box is
 * therefore always among the candidates, and the worker accepts one only if no other fits. */
#include "agent/runtimes/clr/async/trace.h"

#include "agent/runtimes/clr/async/frame.h"
#include "agent/runtimes/clr/async/method_table.h"
#include "agent/runtimes/clr/clr.h"

#include <limits.h>
#include <string.h>

enum {
    LONGEST_PROLOG = 256,
    SLOT_BITS = 32,
    MOST_LIST_ITEMS = 8,
    ARRAY_LENGTH = 1,
    ARRAY_ITEMS = 2
};
/* In words: how far into a state machine its builder may be, and that into its box. */
enum { FARTHEST_BUILDER = 128, FARTHEST_STATE_MACHINE = 32 };

struct search {
    struct async *async;
    struct trace *trace;
    struct reader *reader;
    uint64_t machines[MOST_CANDIDATES]; /* the value of `this` for each candidate */
    bool is_overfull;
    bool needs_worker; /* a chain has stopped at a class that has no hint */
};

static bool is_task(struct search *search, uint64_t class_id)
{
    for (int depth = 0; depth < DEEPEST_TASK && class_id != search->async->core.task; depth++)
        class_id = reader_word(search->reader, class_id, METHOD_TABLE_PARENT);
    return class_id == search->async->core.task;
}

static uint64_t words_in(struct search *search, uint64_t object)
{
    uint64_t class_id = reader_word(search->reader, object, 0);
    uint32_t size =
        method_table_base_size(reader_word(search->reader, class_id, METHOD_TABLE_SIZES));
    return size > WORD ? size / WORD - 1 : 0;
}

static uint64_t first_element(struct reader *reader, uint64_t array)
{
    uint32_t length = (uint32_t)reader_word(reader, array, ARRAY_LENGTH);
    uint64_t element = 0;
    for (uint32_t i = 0; !element && i < length && i < MOST_LIST_ITEMS; i++)
        element = reader_word(reader, array, ARRAY_ITEMS + i);
    return element;
}

static void follow(struct search *search, struct candidate *candidate, uint64_t object)
{
    struct trace *trace = search->trace;
    candidate->first_link = (uint16_t)trace->link_count;
    while (object && trace->link_count < MOST_LINKS) {
        uint64_t class_id = reader_word(search->reader, object, 0);
        struct class_layout layout = {0};
        if (!hints_find_class(&search->async->hints, class_id, &layout)) {
            layout.next = is_task(search, class_id) ? search->async->core.continuation : NEXT_NONE;
            search->needs_worker |= layout.next == NEXT_NONE;
        }
        trace->links[trace->link_count++] =
            (struct link){class_id & (UINT64_MAX >> CHAR_BIT), layout.next};
        if (layout.next == NEXT_FIRST_ELEMENT)
            object = first_element(search->reader, object);
        else
            object = layout.next ? reader_word(search->reader, object, layout.next) : 0;
    }
    candidate->link_count = (uint16_t)(trace->link_count - candidate->first_link);
    candidate->is_cut = object != 0;
}

/* The header before an object starts with four bytes of padding. That tells it from an entry in the
 * runtime's tables for generic code, which can also start with a box's class. */
static bool has_header(struct search *search, uint64_t object)
{
    return (uint32_t)reader_word(search->reader, object - WORD, 0) == 0;
}

/* A state machine that is a struct lies inside its box, and its builder points back to that. */
static uint64_t box_around(struct search *search, uint64_t machine, uint8_t *offset)
{
    for (uint64_t builder = 0; builder < FARTHEST_BUILDER; builder++) {
        uint64_t box = reader_word(search->reader, machine, builder);
        uint64_t distance = (machine - box) / WORD;
        struct class_layout layout = {0};
        if (!is_pointer(box) || distance == 0 || distance > FARTHEST_STATE_MACHINE ||
            !has_header(search, box))
            continue;
        *offset = (uint8_t)distance;
        hints_find_class(&search->async->hints, reader_word(search->reader, box, 0), &layout);
        if (layout.state_machine == distance || words_in(search, box) > distance + builder)
            return box;
    }
    return 0;
}

/* One that is a class, as in an iterator or a debug build, is its box's last field. */
static uint64_t box_beside(struct search *search, uint64_t machine, uint8_t *offset)
{
    uint64_t words = words_in(search, machine);
    for (uint64_t builder = 1; builder < words && words < FARTHEST_BUILDER; builder++) {
        uint64_t box = reader_word(search->reader, machine, builder);
        uint64_t box_words = box == machine ? 0 : words_in(search, box);
        for (uint8_t field = 1; field < box_words && field <= FARTHEST_STATE_MACHINE; field++) {
            *offset = field;
            if (reader_word(search->reader, box, field) == machine &&
                is_task(search, reader_word(search->reader, box, 0)))
                return box;
        }
    }
    return 0;
}

typedef uint64_t box_finder(struct search *search, uint64_t machine, uint8_t *offset);

static void try_word(struct search *search, box_finder *find_box, uint64_t word, uint32_t slot)
{
    struct trace *trace = search->trace;
    uint8_t offset = 0;
    if (!is_pointer(word))
        return;
    for (uint32_t i = 0; i < trace->candidate_count; i++) {
        if (search->machines[i] == word) {
            trace->candidates[i].slots |= slot;
            return;
        }
    }
    uint64_t box = find_box(search, word, &offset);
    search->is_overfull |= box && trace->candidate_count == MOST_CANDIDATES;
    if (!box || search->is_overfull)
        return;
    search->machines[trace->candidate_count] = word;
    struct candidate *candidate = &trace->candidates[trace->candidate_count++];
    *candidate = (struct candidate){.slots = slot, .state_machine = offset};
    follow(search, candidate, box);
}

/* `argument` is the register in which `this` arrives, or 0 if the prolog is known to be over. */
static void try_frame(struct search *search, box_finder *find_box, const struct frame_span *span,
                      uint32_t slots, uint64_t argument)
{
    enum { NEAR_THE_STACK = 64 << 10 };
    try_word(search, find_box, argument, 0);
    for (uint64_t address = span->low; address < span->high; address += WORD) {
        uint32_t slot = UINT32_C(1) << (span->record - address) / WORD % SLOT_BITS;
        uint64_t word = slots & slot ? reader_stack_word(search->reader, address) : 0;
        if (word - span->low > NEAR_THE_STACK)
            try_word(search, find_box, word, slot);
    }
}

/* Notes the callees of the dispatcher at this frame, as far as one that is or may be a state
 * machine. Returns false if the hints say that there is none. */
static bool note_callees(struct async *async, const struct sample *sample, uint32_t dispatcher,
                         struct trace *trace, uint32_t *slots)
{
    uint64_t key = sample->pcs[dispatcher];
    bool is_known = true;
    trace->callee_count = 0;
    trace->may_be_in_prolog = false;
    *slots = EVERY_SLOT;
    for (uint32_t i = dispatcher; i-- > 0 && trace->callee_count < MOST_CALLEES;) {
        struct jitunwind_code code = {.struct_size = sizeof code};
        struct callee_hint hint;
        uint64_t address = sample_address(sample, i);
        if (jitunwind_lookup((const void *)(uintptr_t)address, &code, NULL, 0) != 0)
            break;
        key = hints_mix(hints_mix(key, code.function), code.cookie);
        is_known = is_known && hints_find_callee(&async->hints, key, &hint);
        if (is_known && hint.kind == CALLEE_OTHER)
            return false;
        trace->keys[trace->callee_count++] = key;
        trace->may_be_in_prolog |= sample->frame_flags[i] & JITUNWIND_FRAME_EXACT_PC &&
                                   address - code.function < LONGEST_PROLOG;
        if (is_known && hint.kind == CALLEE_STATE_MACHINE) {
            *slots = hint.slots;
            return true;
        }
    }
    return !is_known;
}

static bool is_dispatcher(const struct async *async, const struct sample *sample, uint32_t index)
{
    return frame_has_plain_return(sample, index) &&
           core_library_is_dispatcher(&async->core, sample_address(sample, index));
}

struct origin {
    uint64_t sp;
    uint64_t argument; /* the register for a call's first argument */
    bool has_argument;
};

static struct origin origin_of(const struct jitunwind_walk_options *options)
{
    const ucontext_t *context = options->ucontext;
    unsigned sp = HOST_IS_ARM64 ? JITUNWIND_ARM64_SP : JITUNWIND_X64_RSP;
    if (options->registers)
        return (struct origin){.sp = options->registers->value[sp]};
    if (!context)
        return (struct origin){.sp = (uintptr_t)__builtin_frame_address(0)};
#ifdef __aarch64__
    return (struct origin){context->uc_mcontext.sp, context->uc_mcontext.regs[0], true};
#else
    return (struct origin){(uint64_t)context->uc_mcontext.gregs[REG_RSP],
                           (uint64_t)context->uc_mcontext.gregs[REG_RDI], true};
#endif
}

/* Whether some candidate is a task, or has a class that the worker has described. Any other may be
 * an unrelated object that only looks like a box, and lies just before the state machine. */
static bool has_known_box(const struct trace *trace)
{
    for (uint32_t i = 0; i < trace->candidate_count; i++) {
        const struct candidate *candidate = &trace->candidates[i];
        if (candidate->link_count > 0 && trace->links[candidate->first_link].next != NEXT_NONE)
            return true;
    }
    return false;
}

static bool search_frame(struct search *search, const struct sample *sample, uint32_t slots,
                         struct origin origin)
{
    struct trace *trace = search->trace;
    struct frame_span span;
    uint32_t callee = trace->dispatcher - trace->callee_count;
    /* Only the frame that our own signal interrupted has its registers at hand. */
    if ((trace->may_be_in_prolog && (callee > 0 || !origin.has_argument)) ||
        !frame_find(search->reader, sample, origin.sp, callee, trace->dispatcher, &span))
        return false;
    uint64_t argument = trace->may_be_in_prolog ? origin.argument : 0;
    try_frame(search, box_around, &span, slots, argument);
    if (!has_known_box(trace)) {
        memset(search->machines, 0, sizeof search->machines); /* so that each word is tried again */
        try_frame(search, box_beside, &span, slots, argument);
    }
    return !search->is_overfull;
}

void async_trace(struct runtime *runtime, struct sample *sample,
                 const struct jitunwind_walk_options *options)
{
    struct clr *clr = clr_of(runtime);
    struct async *async = &clr->async;
    struct trace *trace = (struct trace *)sample->async.words;
    uint32_t dispatcher = 1;
    uint32_t slots = 0;
    if (!async->core.task || async->heap_phase % 2 != 0)
        return;
    while (dispatcher + 1 < sample->depth &&
           !(is_dispatcher(async, sample, dispatcher) &&
             note_callees(async, sample, dispatcher, trace, &slots)))
        dispatcher++;
    if (dispatcher + 1 >= sample->depth)
        return;
    struct search search = {.async = async, .trace = trace, .reader = &trace->reader};
    trace->unloads = async->unloads;
    trace->dispatcher = dispatcher;
    trace->candidate_count = 0;
    trace->link_count = 0;
    /* While a thread is in managed code, no collection can start and unmap a page. */
    bool is_in_managed_code = options->ucontext && sample_first_managed(sample) == 0;
    reader_start(search.reader, is_in_managed_code ? peek_process_or_probe : peek_process_at_once,
                 &async->heap_phase);
    if (!search_frame(&search, sample, slots, origin_of(options)) ||
        !reader_is_valid(search.reader))
        trace->candidate_count = 0;
    sample->async.is_present = true;
    if (search.needs_worker)
        sem_post(&clr->agent->queue.wake);
}
