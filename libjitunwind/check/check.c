/* Checks unwind information against the code. It follows every branch from a function's entry,
 * visits each instruction once, and compares the rule there with the state (state.h) in which the
 * path arrives.
 *
 * Some code is reached by no branch, such as a switch's cases and exception landing pads. A path
 * there starts from a "seed": it assumes that the rule at its first instruction is true. If that
 * rule is wrong, the error shows later, where the code returns or joins code that is already
 * checked. */
#include "check/check.h"

#include "analysis/decoder.h"
#include "check/state.h"
#include "formats/cfi.h"
#include "formats/formats.h"
#include "formats/rule.h"
#include "os/scratch.h"
#include "os/struct_size.h"

#include <errno.h>
#include <stdlib.h>

struct track {
    size_t offset;
    struct state state;
};

struct tracks {
    struct track *items;
    size_t count;
    size_t capacity;
};

struct place {
    size_t seed;       /* the offset at which the path that visited this place started */
    uint8_t length;    /* the length of the instruction here, or 0 until it is visited */
    struct content sp; /* SP at that visit */
};

struct checker {
    struct function function;
    struct reader code;
    struct jitunwind_finding *findings;
    struct place *places;
    size_t size;
    struct tracks branches;
    /* Paths that continue after a call; they go last, since it may never return. */
    struct tracks returns;
    size_t seed;
    bool is_seed_tested; /* a path from the seed has returned, or has joined another seed's */
    /* A set of hashes, one bit each, of the CFA rules that held at a call or an indirect jump. */
    uint64_t frames;
    bool has_local_jump; /* an indirect jump was seen with a frame in place */
    bool is_out_of_memory;
};

static bool rule_for(struct checker *checker, size_t offset, struct jitunwind_rule *rule)
{
    checker->code.budget->left = INT32_MAX;
    const struct position position = {checker->function.start + offset, true};
    return format_rule(&checker->function, &checker->code, position, rule);
}

/* Returns false for bytes that are not an instruction. */
static bool decode_at(struct checker *checker, size_t offset, struct instruction *instruction)
{
    const struct arch *arch = checker->function.arch;
    uint8_t bytes[sizeof(uint32_t)] = {0};
    uint64_t address = checker->function.start + offset;
    if (offset >= checker->size || !decode(arch, &checker->code, address, instruction))
        return false;
    reader_get_some(&checker->code, address, bytes, sizeof bytes);
    /* FLOW_STOP also stands for invalid bytes. The traps that compilers emit are brk, int3, ud2 and
     * hlt. */
    bool is_trap = arch->fixed_length ? bytes[3] == 0xd4
                                      : bytes[0] == 0xcc || bytes[0] == 0xf4 ||
                                            (bytes[0] == 0x0f && bytes[1] == 0x0b);
    return instruction->flow != FLOW_STOP || is_trap;
}

static void postpone(struct checker *checker, struct tracks *tracks, size_t offset,
                     const struct state *state)
{
    if (offset >= checker->size)
        return;
    if (tracks->count == tracks->capacity) {
        struct track *grown = realloc(tracks->items, (2 * tracks->capacity + 1) * sizeof *grown);
        checker->is_out_of_memory |= !grown;
        if (!grown)
            return;
        tracks->items = grown;
        tracks->capacity = 2 * tracks->capacity + 1;
    }
    tracks->items[tracks->count++] = (struct track){offset, *state};
}

static void note(struct checker *checker, size_t offset, struct jitunwind_finding finding)
{
    uint8_t before = checker->findings[offset].verdict;
    if (before == JITUNWIND_NO_INSTRUCTION ||
        (before < JITUNWIND_CONFLICT_CFA && finding.verdict >= JITUNWIND_CONFLICT_CFA))
        checker->findings[offset] = finding;
}

static bool does_nothing(const struct instruction *instruction)
{
    return instruction->flow == FLOW_STOP ||
           (instruction->flow == FLOW_NEXT && !instruction->effect_count &&
            !instruction->clobbered);
}

/* Returns the first instruction from an offset on that does something, or has been visited. */
static size_t skip_padding(struct checker *checker, size_t offset)
{
    struct instruction instruction;
    while (offset < checker->size && !checker->places[offset].length &&
           decode_at(checker, offset, &instruction) && does_nothing(&instruction))
        offset += instruction.length;
    return offset;
}

/* Queues the code after a call. A call leaves the frame unchanged, so if the rule changes across
 * it, what follows is other code. */
static void pass_call(struct checker *checker, struct track *track, size_t next,
                      const struct jitunwind_rule *rule)
{
    struct jitunwind_rule after;
    size_t resumes = skip_padding(checker, next);
    if (rule && resumes < checker->size && rule_for(checker, resumes, &after) &&
        memcmp(rule, &after, END_OF(jitunwind_rule, slots_base)) == 0)
        postpone(checker, &checker->returns, next, &track->state);
}

/* Queues a branch's target. A loop that moves SP, as a stack probe does, runs an unknown number of
 * times, so SP becomes unknown. */
static void pass_branch(struct checker *checker, struct track *track, size_t target)
{
    struct content *sp = &track->state.registers[checker->function.arch->sp];
    if (target <= track->offset && checker->places[target].length &&
        checker->places[target].sp.number != sp->number)
        *sp = (struct content){CONTENT_UNKNOWN, 0};
    postpone(checker, &checker->branches, target, &track->state);
}

static uint64_t frame_bit(const struct jitunwind_rule *rule)
{
    return UINT64_C(1) << ((uint32_t)rule->cfa_offset / WORD_SIZE + 5 * rule->cfa_register) % 61;
}

/* Code that no branch reaches is entered by an indirect jump, or by an exception during a call.
 * This records the frames at those instructions, so that a seed with the same frame counts as
 * tested. */
static void record_exit_frame(struct checker *checker, const struct instruction *instruction,
                              const struct jitunwind_rule *rule)
{
    bool jumps = instruction->flow == FLOW_INDIRECT || instruction->flow == FLOW_SWITCH;
    checker->is_seed_tested |= instruction->flow == FLOW_RETURN;
    if (checker->is_seed_tested &&
        (jumps || instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT))
        checker->frames |= frame_bit(rule);
    checker->has_local_jump |= jumps && !rule_has_no_frame(checker->function.arch, rule);
}

/* Checks and runs one instruction. Returns whether the track continues to the next. */
static bool visit(struct checker *checker, struct track *track)
{
    const struct arch *arch = checker->function.arch;
    struct state *state = &track->state;
    struct place *place = &checker->places[track->offset];
    struct instruction instruction;
    struct jitunwind_rule rule;
    if (!decode_at(checker, track->offset, &instruction))
        return false;
    bool has_rule = rule_for(checker, track->offset, &rule);
    note(checker, track->offset,
         has_rule ? state_judge(arch, state, &rule)
                  : (struct jitunwind_finding){JITUNWIND_RULE_MISSING, 0});
    checker->is_seed_tested |= place->length && place->seed != checker->seed;
    if (place->length)
        return false;
    *place = (struct place){checker->seed, instruction.length, state->registers[arch->sp]};
    if (has_rule)
        record_exit_frame(checker, &instruction, &rule);
    uint32_t word;
    if (arch->fixed_length &&
        reader_get(&checker->code, checker->function.start + track->offset, &word, sizeof word))
        state_note_vectors(state, word);
    state_execute(arch, state, &instruction, has_rule ? rule.lost : UINT32_MAX);

    size_t next = track->offset + instruction.length;
    bool calls = instruction.flow == FLOW_CALL || instruction.flow == FLOW_CALL_INDIRECT;
    if (calls)
        state_call(arch, state);
    if (calls && has_rule)
        note(checker, track->offset, state_judge_call(arch, state, &rule));
    if (calls || instruction.flow == FLOW_SYSCALL)
        pass_call(checker, track, next, has_rule ? &rule : NULL);
    if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
        pass_branch(checker, track, track->offset + (size_t)instruction.displacement);
    if (instruction.flow == FLOW_RETURN && has_rule &&
        checker->findings[track->offset].verdict == JITUNWIND_RULE_HOLDS)
        note(checker, track->offset, state_judge_exit(arch, state));
    track->offset = next;
    return (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH) &&
           next < checker->size;
}

/* Returns whether there is only padding between an offset and code that has been visited, or the
 * end. */
static bool is_known(struct checker *checker, size_t offset)
{
    offset = skip_padding(checker, offset);
    return offset >= checker->size || checker->places[offset].length;
}

static void follow(struct checker *checker, struct track track)
{
    for (;;) {
        while (visit(checker, &track))
            continue;
        while (!checker->branches.count && checker->returns.count &&
               is_known(checker, checker->returns.items[checker->returns.count - 1].offset))
            checker->returns.count--;
        struct tracks *tracks = checker->branches.count ? &checker->branches : &checker->returns;
        if (!tracks->count)
            return;
        track = tracks->items[--tracks->count];
    }
}

/* Follows all paths from a seed. They prove nothing unless something tests the seed's own rule, so
 * without that their verdicts become JITUNWIND_RULE_UNCHECKED. */
static void start_at(struct checker *checker, size_t offset, const struct jitunwind_rule *rule)
{
    const struct arch *arch = checker->function.arch;
    struct track track = {.offset = offset};
    state_assume(arch, rule, offset == 0, &track.state);
    /* The target of a local jump has the frame. A rule with saved registers but no frame is left
     * over from the epilogue before it. */
    if (checker->has_local_jump && rule_has_no_frame(arch, rule) && rule->saved && arch->call_push)
        note(checker, offset, (struct jitunwind_finding){JITUNWIND_CONFLICT_CFA, 0});
    checker->seed = offset;
    checker->is_seed_tested = track.state.is_from_entry || checker->frames & frame_bit(rule);
    follow(checker, track);
    for (size_t at = 0; !checker->is_seed_tested && at < checker->size; at++) {
        if (checker->places[at].seed == offset &&
            checker->findings[at].verdict == JITUNWIND_RULE_HOLDS)
            checker->findings[at].verdict = JITUNWIND_RULE_UNCHECKED;
    }
}

/* Tells code from constants that lie among it. Constants seldom decode all the way to a jump or a
 * return. */
static bool is_code(struct checker *checker, size_t offset)
{
    struct instruction instruction = {.flow = FLOW_NEXT};
    for (; instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
         offset += instruction.length) {
        if (offset < checker->size && checker->places[offset].length)
            return true;
        if (!decode_at(checker, offset, &instruction))
            return false;
    }
    return true;
}

/* If a cold part would start with a landing pad, GCC puts a no-op before it, and the part's rules
 * begin only after that no-op. */
static bool starts_with_filler(struct checker *checker, const struct instruction *first,
                               const struct jitunwind_rule *rule)
{
    struct jitunwind_rule next;
    return first->length < checker->size && rule_for(checker, first->length, &next) &&
           !first->opens_function && memcmp(rule, &next, END_OF(jitunwind_rule, slots_base)) != 0;
}

static void check_all(void *argument)
{
    struct checker *checker = argument;
    const struct arch *arch = checker->function.arch;
    bool is_lost = false; /* set among constants, where an instruction may start anywhere */
    for (size_t offset = 0; offset < checker->size;) {
        struct instruction instruction;
        struct jitunwind_rule rule;
        if (checker->places[offset].length) {
            offset += checker->places[offset].length;
            is_lost = false;
            continue;
        }
        bool is_decoded = decode_at(checker, offset, &instruction);
        bool has_rule = rule_for(checker, offset, &rule);
        bool is_padding = is_decoded && offset > 0 && is_known(checker, offset);
        is_lost |= !is_padding && offset > 0 && !is_code(checker, offset);
        if (is_decoded && has_rule && !is_lost && !is_padding &&
            (!does_nothing(&instruction) ||
             (offset == 0 && !starts_with_filler(checker, &instruction, &rule)))) {
            start_at(checker, offset, &rule);
            continue;
        }
        if (!is_padding && (!has_rule || is_lost || !is_decoded))
            checker->findings[offset].verdict =
                has_rule ? JITUNWIND_RULE_UNCHECKED : JITUNWIND_RULE_MISSING;
        is_lost |= !is_decoded;
        offset += arch->fixed_length ? arch->fixed_length : is_decoded ? instruction.length : 1;
    }
}

int check_method(const struct jitunwind_rule_query *theirs, struct jitunwind_finding *findings)
{
    struct jitunwind_rule_query query;
    struct jitunwind_method method;
    const struct arch *arch;
    int error = format_import_query(theirs, &query, &method, &arch);
    if (error || !findings)
        return error ? error : -EINVAL;
    uint64_t start = query.code_address;
    struct budget budget = BUDGET_UNLIMITED;
    struct reader info = {.budget = &budget};
    struct cfi_machine machine;
    struct checker checker = {.code =
                                  reader_over_bytes(method.code, start, method.code_size, &budget),
                              .findings = findings,
                              .size = method.code_size};
    error = format_open(arch, &method, start, &checker.function, &info);
    if (error)
        return error;
    checker.function.machine = &machine;
    checker.places = calloc(checker.size, sizeof *checker.places);
    if (!checker.places)
        return -ENOMEM;
    memset(findings, 0, checker.size * sizeof *findings);
    error = scratch_run(check_all, &checker) ? 0 : -EAGAIN;
    free(checker.places);
    free(checker.branches.items);
    free(checker.returns.items);
    return checker.is_out_of_memory ? -ENOMEM : error;
}
