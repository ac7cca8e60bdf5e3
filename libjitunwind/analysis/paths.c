#include "analysis/paths.h"

#include "analysis/decoder.h"
#include "os/scratch.h"

#include <string.h>

enum {
    MAX_WAITING = 256,
    SEEN_BITS = 12,
    SEEN_SIZE = 1 << SEEN_BITS,
    SEEN_FOR_EACH_INSTRUCTION = 4,
    COST_POSTPONING = 2,
    LONGEST_PROBE_LOOP = 32, /* in bytes */
    LONGEST_OUTLINED = 16,   /* in instructions */
    LONGEST_COLD_LEAD = 6,
    LONGEST_LEAF = 32,
    NEAREST_COLD_PART = 512, /* in bytes */
    LONG_AGO = 1 << 16,
    LONGEST_LOCAL_BRANCH = 1 << 15, /* in bytes */
};

/* The state of a search, which lives in scratch_data(). A branch target goes to the front of the
 * queue, and the code after a call or an indirect jump goes to the back. `seen` is a hash set of
 * the states that have been explored. */
struct frontier {
    unsigned first;
    unsigned count;
    unsigned seen_count;
    unsigned seen_size; /* a short search uses and clears only the start of the table */
    struct budget *budget;
    uint64_t farthest; /* the function extends at least to this address */
    uint32_t seen[SEEN_SIZE];
    struct path waiting[MAX_WAITING]; /* a double-ended queue, in a ring */
};

_Static_assert(DECODER_SIZE + sizeof(struct frontier) <= SCRATCH_DATA_SIZE, "it must fit");

void path_start(const struct arch *arch, uint64_t address, struct path *path)
{
    path->address = address;
    path->since_indirect_call = LONG_AGO;
    path->may_be_outside = path->may_have_left = path->is_unconfirmed = path->has_computed_goto =
        false;
    path->has_crossed_cold_call = false;
    path->since_cold = LONG_AGO;
    path->callee = 0;
    machine_start(arch, &path->machine);
}

static uint32_t bit_of(uint8_t number)
{
    return number == NO_REGISTER ? 0 : BIT(number);
}

static bool lowers_sp(const struct arch *arch, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct effect effect = instruction->effects[i];
        if (effect.kind == EFFECT_ADD && effect.target == arch->sp && effect.source == arch->sp &&
            effect.immediate < 0)
            return true;
    }
    return false;
}

enum role instruction_role(const struct arch *arch, const struct instruction *instruction)
{
    const struct effect *effects = instruction->effects;
    uint32_t used = instruction->clobbered | instruction->read;
    uint32_t stored = 0;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        bool is_save = effects[i].kind == EFFECT_STORE &&
                       (effects[i].source == arch->sp || effects[i].source == ARM64_X18);
        stored |= is_save ? bit_of(effects[i].target) : 0;
        used |= is_save ? 0 : bit_of(effects[i].target) | bit_of(effects[i].source);
    }
    if (instruction->opens_function || stored & bit_of(arch->lr) ||
        (stored & arch->callee_saved && lowers_sp(arch, instruction)))
        return ROLE_PROLOGUE;
    bool calls = instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
    /* Without a red zone, only a function that has a frame keeps anything on the stack. */
    bool uses_frame = !arch->red_zone && instruction->read & BIT(arch->sp);
    return calls || uses_frame || used & arch->callee_saved ? ROLE_BODY : ROLE_UNKNOWN;
}

/* Adds a state to `seen`, and returns whether it was new. Paths that meet are distinguished only by
 * the values that decide where they go and where the caller is. */
static bool is_new(const struct arch *arch, struct frontier *frontier, uint64_t address,
                   const struct machine *machine)
{
    struct value sp = machine->registers[arch->sp];
    uint64_t hash = address * GOLDEN_RATIO;
    hash = (hash ^ (uint32_t)sp.number) * GOLDEN_RATIO;
    int kinds =
        machine->switch_sp.kind << 16 | sp.kind << 8 | machine_register(machine, arch->lr).kind;
    hash = (hash ^ (uint64_t)kinds) * GOLDEN_RATIO;
    uint32_t mark = (uint32_t)(hash >> (32 - SEEN_BITS)) | 1;
    size_t place = hash >> (64 - SEEN_BITS) & (frontier->seen_size - 1);
    for (; frontier->seen[place]; place = (place + 1) & (frontier->seen_size - 1)) {
        if (frontier->seen[place] == mark)
            return false;
    }
    if (frontier->seen_count == frontier->seen_size / 4 * 3)
        return false;
    frontier->seen_count++;
    frontier->seen[place] = mark;
    return true;
}

static void postpone(struct frontier *frontier, const struct path *path, uint64_t address,
                     bool until_last)
{
    if (frontier->count == MAX_WAITING || !budget_spend(frontier->budget, COST_POSTPONING))
        return;
    if (!until_last)
        frontier->first = (frontier->first + MAX_WAITING - 1) % MAX_WAITING;
    unsigned place = (frontier->first + (until_last ? frontier->count : 0)) % MAX_WAITING;
    frontier->waiting[place] = *path;
    frontier->waiting[place].address = address;
    if (address + NEAREST_COLD_PART < path->address)
        frontier->waiting[place].since_cold = 0;
    frontier->count++;
}

static bool resume(const struct arch *arch, struct frontier *frontier, struct path *path)
{
    while (frontier->count > 0) {
        const struct path *next = &frontier->waiting[frontier->first];
        frontier->first = (frontier->first + 1) % MAX_WAITING;
        frontier->count--;
        if ((!next->may_be_outside || next->address < frontier->farthest) &&
            is_new(arch, frontier, next->address, &next->machine)) {
            *path = *next;
            path->may_be_outside = false;
            return true;
        }
    }
    return false;
}

/* Detects a stack probe: a loop that moves SP by a page on each of an unknown number of
 * iterations. */
static bool loop_moves_stack(const struct subject *subject, uint64_t top, uint64_t branch)
{
    struct instruction instruction;
    if (branch - top > LONGEST_PROBE_LOOP)
        return false;
    bool moves = false;
    for (uint64_t address = top; address < branch; address += instruction.length) {
        if (!decode(subject->arch, subject->code, address, &instruction) ||
            (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH))
            return false;
        for (unsigned i = 0; i < instruction.effect_count; i++) {
            struct effect effect = instruction.effects[i];
            moves |= effect.kind != EFFECT_STORE && effect.target == subject->arch->sp;
        }
    }
    return moves;
}

/* Detects CoreCLR's stack probe. To make a large frame, the code passes the frame's bottom to a
 * helper in R11, and then moves R11 to SP. The helper preserves every register and is called with a
 * misaligned stack, so it must not count as a call. */
static bool has_probed_stack(const struct subject *subject, const struct path *path)
{
    const struct arch *arch = subject->arch;
    struct instruction next;
    return arch->call_push && is_offset_from(path->machine.registers[X64_R11], arch->sp) &&
           decode(arch, subject->code, path->address, &next) && next.effect_count == 1 &&
           next.effects[0].kind == EFFECT_ADD && next.effects[0].target == arch->sp &&
           next.effects[0].source == X64_R11;
}

struct outlined outlined_at(const struct subject *subject, uint64_t start)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    struct outlined found = {start, start, 0, false};
    bool has_lowered_sp = false;
    for (int i = 0; arch->fixed_length && i < LONGEST_OUTLINED &&
                    decode_quickly(arch, subject->code, found.end, &instruction) &&
                    instruction_role(arch, &instruction) != ROLE_PROLOGUE;
         i++, found.end += instruction.length) {
        found.returns = instruction.flow == FLOW_RETURN;
        bool jumps = instruction.flow == FLOW_JUMP || instruction.flow == FLOW_INDIRECT;
        if (found.returns || (jumps && !has_lowered_sp)) /* an ordinary function may jump on */
            return found;
        if (instruction.flow != FLOW_NEXT)
            break;
        has_lowered_sp |= lowers_sp(arch, &instruction);
        found.written |= instruction_writes(&instruction) & (arch->callee_saved | bit_of(arch->sp));
    }
    return (struct outlined){0};
}

void outlined_run(const struct subject *subject, struct outlined code, struct machine *machine)
{
    struct instruction instruction;
    machine->registers[subject->arch->lr] = (struct value){0};
    for (uint64_t at = code.start;
         at < code.end && decode_quickly(subject->arch, subject->code, at, &instruction);
         at += instruction.length)
        machine_execute(subject->arch, machine, &instruction);
}

/* Queues the code after a jump as a possible case of a switch. The jump table is not read. Its
 * cases are assumed to lie one after another, each ending in a jump. */
static void postpone_next_case(const struct arch *arch, struct frontier *frontier,
                               struct path *path)
{
    bool was_unconfirmed = path->is_unconfirmed;
    /* A computed goto's targets may lie beyond the farthest branch, so that limit does not apply to
     * them. */
    path->may_be_outside = !path->has_computed_goto;
    path->is_unconfirmed |= path->has_computed_goto;
    if (path->machine.switch_sp.kind != VALUE_UNKNOWN &&
        values_equal(path->machine.switch_sp, path->machine.registers[arch->sp]))
        postpone(frontier, path, path->address, true);
    path->may_be_outside = false;
    path->is_unconfirmed = was_unconfirmed;
}

/* Returns whether the callee is outlined code that has been run to its return. */
static bool pass_outlined(const struct subject *subject, uint64_t callee, struct machine *machine)
{
    struct outlined code = outlined_at(subject, callee);
    if (code.written)
        outlined_run(subject, code, machine);
    return code.written & BIT(subject->arch->fp) && code.returns;
}

/* Runs one instruction, and queues any other paths from it. Returns whether this path continues. */
static bool advance(const struct subject *subject, struct limits limits, struct frontier *frontier,
                    struct path *path, const struct instruction *instruction)
{
    const struct arch *arch = subject->arch;
    uint64_t here = path->address;
    uint64_t target = jump_target(path, instruction);
    bool switches = is_switch(path, instruction);
    machine_execute(arch, &path->machine, instruction);
    path->address += instruction->length;
    path->since_indirect_call++;
    path->since_cold++;
    bool can_fall = path->address != subject->end;
    bool jumps = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
    if (jumps && loop_moves_stack(subject, target, here))
        path->machine.registers[arch->sp] = (struct value){0};

    switch (instruction->flow) {
    case FLOW_JUMP:
        if (can_fall)
            postpone_next_case(arch, frontier, path);
        path->address = target;
        return is_new(arch, frontier, target, &path->machine);
    case FLOW_BRANCH:
        if (target - here < LONGEST_LOCAL_BRANCH && target > frontier->farthest)
            frontier->farthest = target;
        postpone(frontier, path, target, false);
        return can_fall && is_new(arch, frontier, path->address, &path->machine);
    case FLOW_CALL:
    case FLOW_CALL_INDIRECT:
        if (has_probed_stack(subject, path))
            return can_fall;
        if (!path->machine.has_called ||
            values_equal(path->machine.call_sp, path->machine.registers[arch->sp]))
            path->callee = instruction->flow == FLOW_CALL ? target : 0;
        if (instruction->flow == FLOW_CALL && pass_outlined(subject, target, &path->machine))
            return can_fall;
        machine_call(arch, &path->machine);
        path->is_unconfirmed = true;
        path->has_crossed_cold_call |= path->since_cold <= LONGEST_COLD_LEAD;
        path->since_indirect_call = instruction->flow == FLOW_CALL ? LONG_AGO : 0;
        if (limits.cross_calls && can_fall)
            postpone(frontier, path, path->address, true);
        return false;
    case FLOW_INDIRECT:
    case FLOW_SWITCH:
        path->machine.switch_sp = path->machine.registers[arch->sp];
        path->may_have_left |= path->is_unconfirmed && !path->has_computed_goto;
        path->is_unconfirmed |= !switches;
        path->has_computed_goto |= !switches;
        if (can_fall && !limits.skips_switches)
            postpone(frontier, path, path->address, true);
        return false;
    case FLOW_RETURN:
    case FLOW_STOP:
        return false;
    default:
        return can_fall;
    }
}

/* A body lowers SP for a call. Code that raises it again with no call between is a leaf function.
 */
static bool opens_leaf_frame(const struct subject *subject, uint64_t address)
{
    const struct arch *arch = subject->arch;
    struct instruction instruction;
    struct machine machine;
    machine_start(arch, &machine);
    for (int i = 0; i < LONGEST_LEAF && decode(arch, subject->code, address, &instruction) &&
                    (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH);
         i++, address += instruction.length) {
        machine_execute(arch, &machine, &instruction);
        if (values_equal(machine.registers[arch->sp], first_value(arch->sp)))
            return i > 0;
    }
    return false;
}

/* Returns whether an unconfirmed path has run into the next function's prologue. That happens after
 * a call that never returns, or after a computed goto that ends its function. On x86-64, pushing an
 * argument looks like saving a register, but it seldom happens at an address that is aligned as a
 * function is. */
static bool has_left_function(const struct subject *subject, struct path *path,
                              const struct instruction *instruction)
{
    const struct arch *arch = subject->arch;
    if (!path->is_unconfirmed)
        return false;
    if (!arch->red_zone && lowers_sp(arch, instruction) && opens_leaf_frame(subject, path->address))
        return true;
    enum role role = instruction_role(arch, instruction);
    path->is_unconfirmed = role == ROLE_UNKNOWN;
    return role == ROLE_PROLOGUE &&
           (!arch->call_push || path->has_computed_goto || path->address % STACK_ALIGNMENT == 0);
}

void paths_follow(const struct subject *subject, struct limits limits, struct path *path,
                  path_visitor *visit, void *argument)
{
    struct frontier *frontier = (struct frontier *)((uint8_t *)scratch_data() + DECODER_SIZE);
    memset(frontier, 0, offsetof(struct frontier, seen));
    frontier->budget = subject->code->budget;
    for (frontier->seen_size = SEEN_SIZE;
         frontier->seen_size / 2 >= limits.instructions * SEEN_FOR_EACH_INSTRUCTION;)
        frontier->seen_size /= 2;
    memset(frontier->seen, 0, frontier->seen_size * sizeof *frontier->seen);
    for (unsigned count = 0; count < limits.instructions && !budget_is_spent(frontier->budget);
         count++) {
        struct instruction instruction;
        enum verdict verdict = PATH_ENDS;
        if (decode(subject->arch, subject->code, path->address, &instruction) &&
            !has_left_function(subject, path, &instruction))
            verdict = visit(argument, path, &instruction);
        if (verdict == SEARCH_ENDS)
            return;
        if ((verdict == PATH_ENDS || !advance(subject, limits, frontier, path, &instruction)) &&
            !resume(subject->arch, frontier, path))
            return;
    }
}
