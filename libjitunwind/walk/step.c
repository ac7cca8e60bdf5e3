#include "walk/step.h"

#include "walk/cache.h"

enum { MOST_STUB_ARGUMENTS = 2 };

_Atomic(struct repair_hook *) repair_hook;

void cursor_prepare(struct cursor *cursor, uint64_t sp)
{
    cursor->bounds = stack_bounds(sp);
    cursor->in_memory = 0;
    cursor->return_slot = 0;
    cursor->read = NULL;
    cursor->verified = 0;
    cursor->is_only_whole = false;
    cursor->has_missed = false;
}

void cursor_load(struct cursor *cursor, const struct start *start)
{
    if (start->context) {
        cursor->pc = context_word(start->context, HOST_CONTEXT_PC);
        cursor->flags = start->is_return ? 0 : JITUNWIND_FRAME_EXACT_PC;
        cursor->known = HOST_ALL_REGISTERS;
        for (unsigned number = 0; number < HOST_REGISTER_COUNT; number++)
            cursor->value[number] = context_word(start->context, host_context_offset(number));
    } else {
        cursor->pc = host_strip(start->pc);
        cursor->flags = 0;
        cursor->known = BIT(HOST_SP) | BIT(HOST_FP);
        cursor->value[HOST_SP] = start->sp;
        cursor->value[HOST_FP] = start->fp;
    }
    cursor_prepare(cursor, cursor->value[HOST_SP]);
}

static bool read_word(const struct cursor *cursor, uint64_t address, uint64_t *value)
{
    if (cursor->read)
        return cursor->read(cursor->argument, address, value) == 0;
    if (!stack_holds_word(cursor->bounds, address))
        return memory_read_checked(address, value, sizeof *value);
    *value = memory_word(address);
    return true;
}

bool cursor_get(const struct cursor *cursor, unsigned number, uint64_t *value)
{
    if (!(cursor->known & BIT(number)))
        return false;
    *value = cursor->value[number];
    return !(cursor->in_memory & BIT(number)) || read_word(cursor, *value, value);
}

static bool is_still_loaded(struct cursor *cursor)
{
    struct identity identity = cursor->site.identity;
    if (identity.address && identity.address != cursor->verified) {
        if (!module_is_loaded(identity))
            return false;
        cursor->verified = identity.address;
    }
    return true;
}

int cursor_locate(struct cursor *cursor)
{
    const struct position position = {cursor->pc, cursor_is_exact(cursor)};
    cursor->flags &= ~(uint32_t)JITUNWIND_FRAME_REGISTERED;
    if (!cache_find(position, &cursor->site) || !is_still_loaded(cursor) ||
        (cursor->site.flags & SITE_ONLY_WHOLE && !cursor->is_only_whole)) {
        cursor->has_missed = true;
        if (!site_resolve(position, cursor->is_only_whole, &cursor->site)) {
            cursor->site = (struct site){0};
            return JITUNWIND_END_BUSY;
        }
    }
    if (cursor->site.flags & SITE_REGISTERED)
        cursor->flags |= JITUNWIND_FRAME_REGISTERED;
    return STEPPED;
}

int cursor_locate_loosely(struct cursor *cursor)
{
    int result = cursor_locate(cursor);
    if (result != STEPPED || cursor_is_exact(cursor) || (cursor->site.flags & SITE_FOLLOWS_CALL))
        return result;
    cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
    return cursor_locate(cursor);
}

static int leave_signal_frame(struct cursor *cursor)
{
    uint64_t context = cursor->value[HOST_SP] + HOST_SIGNAL_CONTEXT_OFFSET;
    uint64_t sp;
    cursor->return_slot = context + HOST_CONTEXT_PC;
    if (!read_word(cursor, cursor->return_slot, &cursor->pc) ||
        !read_word(cursor, context + host_context_offset(HOST_SP), &sp))
        return JITUNWIND_END_BAD_STACK;
    for (unsigned number = 0; number < HOST_REGISTER_COUNT; number++)
        cursor->value[number] = context + host_context_offset(number);
    cursor->value[HOST_SP] = sp;
    cursor->known = HOST_ALL_REGISTERS;
    cursor->in_memory = HOST_ALL_REGISTERS & ~BIT(HOST_SP);
    cursor->flags = JITUNWIND_FRAME_EXACT_PC;
    if (!cursor->read) /* the handler may have been on an alternate stack */
        cursor->bounds = stack_bounds(sp);
    return cursor_locate(cursor);
}

/* Callers lie above, unless the callee was given another stack to run on. */
static bool makes_progress(const struct cursor *cursor, uint64_t cfa)
{
    uint64_t sp = cursor->value[HOST_SP];
    bool needs_no_frame =
        cursor_is_exact(cursor) || !(cursor->site.rule_flags & JITUNWIND_RULE_RETURN_SAVED);
    if (cfa > sp || (cfa == sp && needs_no_frame))
        return true;
    return cursor->site.cfa_register != HOST_SP && !cursor->read &&
           !stack_holds_word(cursor->bounds, sp) && stack_holds_word(stack_bounds(cfa), cfa);
}

static int missing(const struct cursor *cursor, unsigned number)
{
    return cursor->known & BIT(number) ? JITUNWIND_END_BAD_STACK : JITUNWIND_END_UNKNOWN_REGISTER;
}

static int apply_rule(struct cursor *cursor)
{
    const struct site *site = &cursor->site;
    bool indirect = site->rule_flags & JITUNWIND_RULE_INDIRECT;
    uint64_t base;
    if (!cursor_get(cursor, site->cfa_register, &base))
        return missing(cursor, site->cfa_register);
    uint64_t cfa = base + (uint64_t)site->cfa_offset;
    if ((indirect && !read_word(cursor, cfa, &cfa)) || !makes_progress(cursor, cfa))
        return JITUNWIND_END_BAD_STACK;

    uint64_t pc;
    if (site->rule_flags & JITUNWIND_RULE_RETURN_SAVED) {
        cursor->return_slot = cfa + (uint64_t)site->return_offset;
        if (!read_word(cursor, cursor->return_slot, &pc))
            return JITUNWIND_END_BAD_STACK;
    } else {
        cursor->return_slot = 0;
        if (!cursor_get(cursor, site->return_register, &pc))
            return missing(cursor, site->return_register);
        cursor->known &= ~BIT(site->return_register); /* a second use would go round in circles */
    }

    const int32_t *slot = site->slots;
    for (uint32_t rest = site->saved; rest; rest &= rest - 1)
        cursor->value[lowest_bit(rest)] = (indirect ? base : cfa) + (uint64_t)*slot++;
    cursor->known = (cursor->known & HOST_CALLEE_SAVED & ~site->lost) | site->saved | BIT(HOST_SP);
    cursor->in_memory |= site->saved;
    cursor->value[HOST_SP] = cfa;
    cursor->pc = host_strip(pc);
    cursor->flags = site->rule_flags & JITUNWIND_RULE_GUESSED ? JITUNWIND_FRAME_GUESSED : 0;
    return STEPPED;
}

static bool repair(struct cursor *cursor, uint64_t callee_pc)
{
    /* Acquire: the hook was filled in before it was published. */
    const struct repair_hook *hook = atomic_load_explicit(&repair_hook, memory_order_acquire);
    struct jitunwind_return address = {
        sizeof address, cursor->return_slot,    callee_pc,
        cursor->pc,     cursor->value[HOST_SP], (cursor->site.flags & SITE_FOLLOWS_CALL) != 0};
    if (!hook || !hook->function(hook->argument, &address))
        return false;
    cursor->pc = host_strip(address.value);
    cursor->value[HOST_SP] = address.sp;
    cursor->flags |= JITUNWIND_FRAME_REPAIRED;
    return true;
}

static int locate_after_call(struct cursor *cursor)
{
    int result = cursor_locate(cursor);
    bool is_bad = result == STEPPED && !(cursor->site.flags & SITE_FOLLOWS_CALL);
    return is_bad ? JITUNWIND_END_BAD_RETURN : result;
}

/* A stub may have pushed arguments for the helper that it jumps to. */
static int skip_stub_arguments(struct cursor *cursor)
{
    int result = JITUNWIND_END_BAD_RETURN;
    for (int i = 0; i < MOST_STUB_ARGUMENTS && result == JITUNWIND_END_BAD_RETURN; i++) {
        cursor->return_slot += WORD_SIZE;
        cursor->value[HOST_SP] += WORD_SIZE;
        if (!read_word(cursor, cursor->return_slot, &cursor->pc))
            return JITUNWIND_END_BAD_STACK;
        result = locate_after_call(cursor);
    }
    return result;
}

struct callee {
    uint64_t pc;
    uint8_t source;
    uint8_t rule_flags;
    bool was_exact;
};

static int judge_return(struct cursor *cursor, struct callee callee)
{
    if (repair(cursor, callee.pc))
        return locate_after_call(cursor);
    if (cursor->site.flags & SITE_FOLLOWS_CALL)
        return STEPPED;
    if (!HOST_HAS_LR && (callee.rule_flags & JITUNWIND_RULE_TAIL_JUMP))
        return skip_stub_arguments(cursor);
    if (cursor->pc == 0 && stack_is_initial(cursor->value[HOST_SP]))
        return JITUNWIND_END_COMPLETE;
    /* To handle a fault in JIT code, a runtime builds a native frame that returns to the faulting
     * instruction. */
    if (callee.source == JITUNWIND_SOURCE_EH_FRAME && !callee.was_exact) {
        cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
        int result = cursor_locate(cursor);
        if (result != STEPPED || (cursor->site.flags & SITE_REGISTERED))
            return result;
    }
    return JITUNWIND_END_BAD_RETURN;
}

/* Assembly may keep its return address in a scratch register, across a call to a leaf that it
 * knows to leave that register alone. */
static void keep_return_register(struct cursor *cursor, uint32_t known_in_callee)
{
    const struct site *site = &cursor->site;
    if (site->source && !(site->rule_flags & JITUNWIND_RULE_RETURN_SAVED))
        cursor->known |=
            known_in_callee & BIT(site->return_register) & ~(HOST_CALLEE_SAVED | BIT(HOST_LR));
}

/* The rule at the return address is for the frame that the callee has yet to build. */
static int rewind_to_entry(struct cursor *cursor)
{
    if (!(cursor->site.flags & SITE_FOLLOWS_CALL))
        return JITUNWIND_END_BAD_RETURN;
    if (!cursor->site.function)
        return JITUNWIND_END_NO_RULE;
    cursor->pc = cursor->site.function;
    cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
    return cursor_locate(cursor);
}

int cursor_step(struct cursor *cursor)
{
    const struct callee callee = {cursor->pc, cursor->site.source, cursor->site.rule_flags,
                                  cursor_is_exact(cursor)};
    if (!callee.source)
        return JITUNWIND_END_NO_RULE;
    if (callee.rule_flags & JITUNWIND_RULE_OUTERMOST)
        return JITUNWIND_END_COMPLETE;
    if (callee.rule_flags & JITUNWIND_RULE_SIGNAL)
        return leave_signal_frame(cursor);
    uint32_t known_in_callee = cursor->known;
    int result = apply_rule(cursor);
    if (result == STEPPED)
        result = cursor_locate(cursor);
    keep_return_register(cursor, known_in_callee);
    if (result == STEPPED && callee.rule_flags & JITUNWIND_RULE_BUILDS_FRAME)
        return rewind_to_entry(cursor);
    if (result != STEPPED || site_is_plain_return(&cursor->site))
        return result;
    return judge_return(cursor, callee);
}
