#include "check/state.h"

#include "formats/rule.h"

static const struct content unknown = {CONTENT_UNKNOWN, 0};
static const struct content other = {CONTENT_OTHER, 0};

static struct content callers(unsigned number)
{
    return (struct content){CONTENT_CALLERS, (int32_t)number};
}

static bool is_same(struct content a, struct content b)
{
    return a.kind == b.kind && a.number == b.number;
}

static struct content get(const struct state *state, uint8_t number)
{
    return number < REGISTER_COUNT ? state->registers[number] : other;
}

static struct content plus(struct content content, int64_t amount)
{
    if (amount == 0 || content.kind == CONTENT_UNKNOWN)
        return content;
    if (content.kind != CONTENT_FRAME && content.kind != CONTENT_CONSTANT)
        return other;
    amount += content.number;
    return offset_is_sane(amount) ? (struct content){content.kind, (int32_t)amount} : unknown;
}

static const struct frame_slot *slot_at(const struct state *state, int32_t offset)
{
    for (unsigned i = 0; i < state->slot_count; i++) {
        if (state->slots[i].offset == offset)
            return &state->slots[i];
    }
    return NULL;
}

static bool is_in_frame(const struct state *state, struct content content)
{
    for (unsigned i = 0; i < state->slot_count; i++) {
        if (is_same(state->slots[i].content, content) && state->slots[i].offset < 0)
            return true;
    }
    return false;
}

static bool has_escaped(const struct state *state, unsigned number)
{
    return state->escaped >> number & 1;
}

static void store(struct state *state, struct content address, struct content content)
{
    const struct frame_slot *slot =
        address.kind == CONTENT_FRAME ? slot_at(state, address.number) : NULL;
    bool matters = content.kind == CONTENT_CALLERS ||
                   (content.kind == CONTENT_FRAME && state->slot_count < MAX_SLOTS / 2);
    if (slot)
        state->slots[slot - state->slots].content = content;
    else if (matters && address.kind == CONTENT_FRAME && state->slot_count < MAX_SLOTS)
        state->slots[state->slot_count++] = (struct frame_slot){address.number, content};
    else if (content.kind == CONTENT_CALLERS)
        state->escaped |= UINT64_C(1) << content.number;
}

/* A value loaded from outside the stack is the caller's only in a function that switches contexts.
 * So it counts as CONTENT_OTHER if the caller's value is saved in the frame. */
static struct content load(const struct arch *arch, const struct state *state, struct effect effect)
{
    struct content address = plus(get(state, effect.source), effect.immediate);
    if (address.kind == CONTENT_FRAME) {
        const struct frame_slot *slot = slot_at(state, address.number);
        return slot ? slot->content : unknown;
    }
    bool is_link = effect.target == arch->lr;
    bool is_kept = is_in_frame(state, callers(is_link ? RETURN_ADDRESS : effect.target));
    return address.kind != CONTENT_UNKNOWN && is_kept && !(is_link && effect.source == ARM64_X18)
               ? other
               : unknown;
}

static struct content result_of(const struct arch *arch, const struct state *state,
                                struct effect effect)
{
    struct content source = get(state, effect.source);
    struct content index = get(state, effect.index);
    int64_t kept = source.number & (int64_t) ~((uint64_t)UINT16_MAX << effect.index % 64);
    switch (effect.kind) {
    case EFFECT_ADD:
        return plus(source, effect.immediate);
    case EFFECT_COMBINE:
        if (index.kind == CONTENT_CONSTANT && index.number != 0)
            return plus(source, (int64_t)index.number * effect.immediate);
        return source.kind == CONTENT_FRAME || source.kind == CONTENT_UNKNOWN ? unknown : other;
    case EFFECT_CONSTANT:
        return (struct content){CONTENT_CONSTANT, effect.immediate};
    case EFFECT_INSERT:
        if (source.kind != CONTENT_CONSTANT || effect.index >= 32)
            return other;
        return plus((struct content){CONTENT_CONSTANT, 0},
                    kept | (int64_t)((uint64_t)effect.immediate << effect.index));
    case EFFECT_LOAD:
        return load(arch, state, effect);
    default:
        return other;
    }
}

void state_execute(const struct arch *arch, struct state *state,
                   const struct instruction *instruction, uint32_t given_up)
{
    uint32_t written = instruction->clobbered;
    struct content sp = state->registers[arch->sp];
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct effect effect = instruction->effects[i];
        if (effect.kind == EFFECT_STORE && (arch->call_push || effect.source != ARM64_X18)) {
            store(state, plus(get(state, effect.source), effect.immediate),
                  effect.target == NO_REGISTER ? unknown : get(state, effect.target));
        } else if (effect.kind != EFFECT_STORE && effect.target != NO_REGISTER) {
            uint8_t source = get(state, effect.source).kind;
            state->has_switched |=
                effect.target == arch->sp &&
                (source == CONTENT_CALLERS || (source == CONTENT_OTHER && state->escaped));
            state->registers[effect.target] = result_of(arch, state, effect);
            written |= BIT(effect.target);
        }
    }
    for (uint32_t rest = instruction->clobbered; rest; rest &= rest - 1) {
        struct content *content = &state->registers[lowest_bit(rest)];
        /* The instruction may be aligning a pointer into the frame. */
        *content = content->kind == CONTENT_FRAME ? unknown : other;
    }
    for (uint32_t rest = written & (given_up | BIT(arch->sp)); rest; rest &= rest - 1) {
        if (state->registers[lowest_bit(rest)].kind == CONTENT_OTHER)
            state->registers[lowest_bit(rest)] = unknown;
    }
    /* Aligning SP, or allocating a variable-length array, leaves SP at no fixed distance from the
     * CFA. */
    const struct effect *first = instruction->effects;
    bool varies = instruction->clobbered & BIT(arch->sp) ||
                  (instruction->effect_count && first->kind == EFFECT_COMBINE);
    if (sp.kind == CONTENT_FRAME || state->registers[arch->sp].kind == CONTENT_FRAME)
        state->offset_before_move = varies && sp.kind == CONTENT_FRAME ? -sp.number : NOT_STORED;
}

static void note_vector(struct state *state, uint32_t field, struct content address)
{
    enum { FIRST_SAVED = 8 };
    uint32_t index = field % 32 - FIRST_SAVED;
    if (index < JITUNWIND_VECTOR_COUNT && state->vector_slots[index] == NOT_STORED &&
        address.kind == CONTENT_FRAME && state->is_from_entry)
        state->vector_slots[index] = address.number;
}

void state_note_vectors(struct state *state, uint32_t word)
{
    struct content base = state->registers[word >> 5 & 31];
    if ((word & 0xff400000) == 0x6d000000) { /* stp, at an offset or pre-indexed */
        struct content address = plus(base, (int64_t)((int32_t)(word << 10) >> 25) * WORD_SIZE);
        note_vector(state, word, address);
        note_vector(state, word >> 10, plus(address, WORD_SIZE));
    } else if ((word & 0xffc00000) == 0xfd000000) { /* str */
        note_vector(state, word, plus(base, (int64_t)(word >> 10 & 0xfff) * WORD_SIZE));
    } else if ((word & 0xffe00c00) == 0xfc000c00) { /* str, pre-indexed */
        note_vector(state, word, plus(base, (int32_t)(word << 11) >> 23));
    }
}

/* Caller-saved registers become unknown rather than overwritten, since a compiler may know that the
 * callee preserves one. */
void state_call(const struct arch *arch, struct state *state)
{
    for (uint32_t rest = ~(arch->callee_saved | BIT(arch->sp)); rest; rest &= rest - 1) {
        struct content *content = &state->registers[lowest_bit(rest)];
        bool may_matter = content->kind != CONTENT_OTHER && lowest_bit(rest) != arch->lr;
        *content = may_matter ? unknown : other;
    }
}

void state_assume(const struct arch *arch, const struct jitunwind_rule *rule, bool is_first,
                  struct state *state)
{
    bool is_plain = !(rule->flags & (JITUNWIND_RULE_INDIRECT | JITUNWIND_RULE_EXTENDED |
                                     JITUNWIND_RULE_OUTERMOST));
    *state = (struct state){.offset_before_move = NOT_STORED, .is_assumed = true};
    for (unsigned i = 0; i < JITUNWIND_VECTOR_COUNT; i++)
        state->vector_slots[i] = NOT_STORED;
    if (!is_plain)
        return;
    state->is_from_entry =
        is_first && rule_has_no_frame(arch, rule) && !rule->saved && !rule->saved_vectors;
    state->is_assumed = !state->is_from_entry;
    for (unsigned number = 0; state->is_from_entry && number < REGISTER_COUNT; number++)
        state->registers[number] = other;
    for (uint32_t rest = arch->callee_saved & ~rule->lost; rest; rest &= rest - 1) {
        unsigned number = lowest_bit(rest);
        if (rule->saved & BIT(number))
            store(state, (struct content){CONTENT_FRAME, rule->offsets[number]}, callers(number));
        else
            state->registers[number] = callers(number);
    }
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED)
        store(state, (struct content){CONTENT_FRAME, rule->return_offset}, callers(RETURN_ADDRESS));
    else
        state->registers[rule->return_register] = callers(RETURN_ADDRESS);
    state->registers[rule->cfa_register] = (struct content){CONTENT_FRAME, -rule->cfa_offset};
}

static enum jitunwind_verdict judge_cfa(const struct arch *arch, struct state *state,
                                        const struct jitunwind_rule *rule)
{
    struct content *base = &state->registers[rule->cfa_register];
    struct content cfa = plus(*base, rule->cfa_offset);
    if (rule->flags & JITUNWIND_RULE_INDIRECT) {
        bool is_indexed =
            rule->flags & JITUNWIND_RULE_EXTENDED && rule->index_register != NO_REGISTER;
        const struct frame_slot *slot =
            cfa.kind == CONTENT_FRAME ? slot_at(state, cfa.number) : NULL;
        if (is_indexed || !slot || slot->content.kind != CONTENT_FRAME)
            return JITUNWIND_RULE_UNCHECKED;
        return slot->content.number + rule->cfa_addend == 0 ? JITUNWIND_RULE_HOLDS
                                                            : JITUNWIND_CONFLICT_CFA;
    }
    /* The CFI of longjmp and setcontext describes the context that an argument points to. */
    state->has_switched |=
        rule->cfa_offset == 0 && (rule->cfa_register == 0 || rule_slots_base(rule) == X64_RDI);
    if (base->kind == CONTENT_UNKNOWN && rule->cfa_register == arch->sp &&
        rule->cfa_offset <= state->offset_before_move)
        return JITUNWIND_CONFLICT_CFA;
    if (state->has_switched)
        return JITUNWIND_RULE_UNCHECKED;
    if (base->kind == CONTENT_UNKNOWN || base->kind == CONTENT_OTHER) {
        *base = (struct content){CONTENT_FRAME, -rule->cfa_offset};
        state->is_assumed = true;
        return JITUNWIND_RULE_HOLDS;
    }
    return is_same(cfa, (struct content){CONTENT_FRAME, 0}) ? JITUNWIND_RULE_HOLDS
                                                            : JITUNWIND_CONFLICT_CFA;
}

/* Returns whether a slot certainly does not hold the caller's value of a register. */
static bool is_wrong_slot(const struct state *state, unsigned number, struct slot place)
{
    if (place.base != NO_REGISTER || has_escaped(state, number))
        return false;
    const struct frame_slot *slot = slot_at(state, place.offset);
    if (slot)
        return slot->content.kind != CONTENT_UNKNOWN && !is_same(slot->content, callers(number));
    return (state->is_from_entry && place.offset < 0) || is_in_frame(state, callers(number));
}

static bool is_overwritten(const struct state *state, struct content content, unsigned number)
{
    return content.kind != CONTENT_UNKNOWN && !is_same(content, callers(number)) &&
           !has_escaped(state, number);
}

struct jitunwind_finding state_judge(const struct arch *arch, struct state *state,
                                     const struct jitunwind_rule *rule)
{
    enum jitunwind_verdict verdict = rule->flags & JITUNWIND_RULE_OUTERMOST
                                         ? JITUNWIND_RULE_UNCHECKED
                                         : judge_cfa(arch, state, rule);
    if (verdict != JITUNWIND_RULE_HOLDS)
        return (struct jitunwind_finding){(uint8_t)verdict, 0};
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED
            ? is_wrong_slot(state, RETURN_ADDRESS,
                            (struct slot){rule_return_base(rule), rule->return_offset})
            : is_overwritten(state, state->registers[rule->return_register], RETURN_ADDRESS))
        return (struct jitunwind_finding){JITUNWIND_CONFLICT_RETURN, 0};
    for (uint32_t rest = arch->callee_saved & ~rule->lost; rest; rest &= rest - 1) {
        uint8_t number = (uint8_t)lowest_bit(rest);
        if (rule->saved & BIT(number)) {
            if (is_wrong_slot(state, number,
                              (struct slot){rule_slots_base(rule), rule->offsets[number]}))
                return (struct jitunwind_finding){JITUNWIND_CONFLICT_SLOT, number};
        } else if (is_overwritten(state, state->registers[number], number) &&
                   is_in_frame(state, callers(number))) {
            /* This is a conflict only if the function saved the register. One that never saves it
             * has a calling convention of its own. */
            return (struct jitunwind_finding){JITUNWIND_CONFLICT_REGISTER, number};
        }
    }
    for (uint32_t rest = rule->saved_vectors; rest; rest &= rest - 1) {
        int32_t slot = state->vector_slots[lowest_bit(rest)];
        if (slot != NOT_STORED && slot != rule->vector_offsets[lowest_bit(rest)])
            return (struct jitunwind_finding){JITUNWIND_CONFLICT_VECTOR, (uint8_t)lowest_bit(rest)};
    }
    return (struct jitunwind_finding){JITUNWIND_RULE_HOLDS, 0};
}

struct jitunwind_finding state_judge_call(const struct arch *arch, struct state *state,
                                          const struct jitunwind_rule *rule)
{
    struct jitunwind_finding finding = state_judge(arch, state, rule);
    bool is_plain = rule->cfa_register == arch->sp && rule_slots_base(rule) == NO_REGISTER;
    for (uint32_t rest = is_plain ? rule->saved : 0; rest; rest &= rest - 1) {
        if (finding.verdict == JITUNWIND_RULE_HOLDS &&
            rule->offsets[lowest_bit(rest)] < -rule->cfa_offset)
            finding =
                (struct jitunwind_finding){JITUNWIND_CONFLICT_SLOT, (uint8_t)lowest_bit(rest)};
    }
    /* A call in a prologue that has no rules yet may be to outlined code, which sets FP. */
    if (finding.verdict >= JITUNWIND_CONFLICT_CFA && rule_has_no_frame(arch, rule) &&
        is_in_frame(state, callers(arch->fp)))
        state->registers[arch->fp] = unknown;
    /* The callee may restore the return address, as callees in Go do. */
    if (finding.verdict == JITUNWIND_CONFLICT_RETURN)
        state->escaped |= UINT64_C(1) << RETURN_ADDRESS;
    return finding;
}

struct jitunwind_finding state_judge_exit(const struct arch *arch, const struct state *state)
{
    struct content sp = state->registers[arch->sp];
    bool is_wrong = state->is_assumed && sp.kind == CONTENT_FRAME && sp.number != -arch->call_push;
    return (struct jitunwind_finding){is_wrong ? JITUNWIND_CONFLICT_CFA : JITUNWIND_RULE_HOLDS, 0};
}
