/* Applies a site's rule to a cursor, and checks the result. A return address is accepted only if it
 * follows a call, or if check_return_address can explain why it does not. */
#include "walk/step.h"

#include "walk/coreclr.h"
#include "walk/frame_pointer.h"
#include "walk/miss.h"

enum { LARGEST_RESUMING_FRAME = 4096 };

_Atomic(struct repair_hook *) repair_hook;

void cursor_prepare(struct cursor *cursor, uint64_t *registers, struct stack_bounds bounds,
                    struct walk_state *state)
{
    cursor->value = registers;
    cursor->bounds = bounds;
    cursor->in_memory = 0;
    cursor->return_slot = 0;
    cursor->read = NULL;
    cursor->state = state;
    cursor->frames_ahead = 0;
    cursor->has_lost_frame_pointer = false;
    cursor->copy = (struct stack_copy){0};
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
        cursor->pc = process_strip(start->pc);
        cursor->flags = 0;
        cursor->known = BIT(HOST_SP) | BIT(HOST_FP);
        cursor->value[HOST_SP] = start->sp;
        cursor->value[HOST_FP] = start->fp;
    }
}

void cursor_load_registers(struct cursor *cursor, const struct jitunwind_registers *registers,
                           bool is_return)
{
    cursor->pc = is_return ? process_strip(registers->pc) : registers->pc;
    cursor->flags = is_return ? 0 : JITUNWIND_FRAME_EXACT_PC;
    cursor->known = (uint32_t)registers->known & HOST_ALL_REGISTERS;
    if (is_return && HOST_HAS_LR)
        cursor->known &= ~BIT(HOST_LR);
    memcpy(cursor->value, registers->value, HOST_REGISTER_COUNT * sizeof *cursor->value);
}

bool cursor_read_word(struct cursor *cursor, uint64_t address, uint64_t *value)
{
    if (cursor->read)
        return cursor->read(cursor->argument, address, value) == 0;
    if (!stack_holds_word(cursor->bounds, address))
        return stack_copy_read(&cursor->copy, &cursor->state->budget, address, value);
    *value = memory_word(address);
    return true;
}

bool cursor_get(struct cursor *cursor, unsigned number, uint64_t *value)
{
    if (!(cursor->known & BIT(number)))
        return false;
    *value = cursor->value[number];
    return !(cursor->in_memory & BIT(number)) || cursor_read_word(cursor, *value, value);
}

int cursor_locate(struct cursor *cursor, enum site_need need)
{
    const struct site_request request = {{cursor->pc, cursor_is_exact(cursor)},
                                         need,
                                         cursor_is_on_own_stack(cursor) &&
                                             !(cursor->flags & JITUNWIND_FRAME_GUESSED),
                                         false};
    enum site_status status = site_find(&request, cursor->state, &cursor->site);
    const struct site *site = &cursor->site;
    int result = status == SITE_FOUND ? STEPPED : miss_serve(cursor, &request, status);
    cursor->flags &= ~(uint32_t)JITUNWIND_FRAME_REGISTERED;
    if (site->flags & SITE_REGISTERED)
        cursor->flags |= JITUNWIND_FRAME_REGISTERED;
    bool involves_fp = !site->source || site->flags & SITE_GENERATED ||
                       (HOST_HAS_LR && cursor->flags & JITUNWIND_FRAME_GUESSED);
    return UNLIKELY(involves_fp) && result == STEPPED ? frame_pointer_examine(cursor) : result;
}

int cursor_locate_first(struct cursor *cursor, enum site_need need, bool has_stepped)
{
    int result = cursor_locate(cursor, need);
    /* An earlier step may have accepted an address in generated code that follows no call. */
    bool is_accepted = cursor->site.flags & SITE_GENERATED && has_stepped;
    if (result != STEPPED || cursor_is_exact(cursor) || cursor->site.flags & SITE_FOLLOWS_CALL ||
        is_accepted)
        return result;
    cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
    return cursor_locate(cursor, NEED_FULL);
}

static int load_context(struct cursor *cursor, uint64_t context)
{
    uint64_t sp;
    cursor->return_slot = context + HOST_CONTEXT_PC;
    if (!cursor_read_word(cursor, cursor->return_slot, &cursor->pc) ||
        !cursor_read_word(cursor, context + host_context_offset(HOST_SP), &sp))
        return JITUNWIND_END_BAD_STACK;
    for (unsigned number = 0; number < HOST_REGISTER_COUNT; number++)
        cursor->value[number] = context + host_context_offset(number);
    cursor->value[HOST_SP] = sp;
    cursor->known = HOST_ALL_REGISTERS;
    cursor->located = cursor->in_memory = HOST_ALL_REGISTERS & ~BIT(HOST_SP);
    cursor->flags = JITUNWIND_FRAME_EXACT_PC;
    if (!cursor->read) /* the handler may have run on an alternate stack */
        cursor->bounds = stack_bounds(sp);
    return STEPPED;
}

/* Returns whether a CFA is plausible, which also keeps a walk from looping. A caller's frame lies
 * above its callee's, unless the callee was given another stack to run on. */
static bool makes_progress(const struct cursor *cursor, uint64_t cfa)
{
    uint64_t sp = cursor->value[HOST_SP];
    const struct site *site = &cursor->site;
    /* The CFA may equal SP only for code with no frame of its own. That includes a subroutine which
     * shares its caller's frame, and keeps its return address in a slot there. */
    bool needs_no_frame =
        cursor_is_exact(cursor) || !(site->rule_flags & JITUNWIND_RULE_RETURN_SAVED) ||
        (site->return_offset >= 0 && cfa + (uint64_t)site->return_offset != cursor->return_slot);
    if (cfa > sp || (cfa == sp && needs_no_frame))
        return true;
    if (site->rule_flags & JITUNWIND_RULE_EXTENDED && cursor_is_exact(cursor))
        return true; /* the code may be about to switch stacks */
    if (site->cfa_register == HOST_SP || cursor->read)
        return site->flags & SITE_ON_SECOND_STACK;
    /* A runtime whose code runs on stacks of its own moves to the thread's stack to call C. */
    if (stack_holds_word(cursor->bounds, sp))
        return (site->flags & SITE_GENERATED || site->source == JITUNWIND_SOURCE_FRAME_POINTER) &&
               !stack_holds_word(cursor->bounds, cfa);
    return stack_holds_word(stack_bounds(cfa), cfa);
}

static int missing(const struct cursor *cursor, unsigned number)
{
    return cursor->known & BIT(number) ? JITUNWIND_END_BAD_STACK : JITUNWIND_END_UNKNOWN_REGISTER;
}

/* Like cursor_get, but for NO_REGISTER it succeeds and leaves the value unchanged. */
static bool get_optional(struct cursor *cursor, uint8_t number, uint64_t *value)
{
    return number == NO_REGISTER || cursor_get(cursor, number, value);
}

/* Returns the address of a copy of the return address, in a frame that is resuming at a catch
 * block, or 0. libgcc overwrites the original, but keeps a copy in the unwind context from which
 * the exception started. There it follows a copy of the CFA. */
static uint64_t find_copied_return(struct cursor *cursor, uint64_t cfa)
{
    uint64_t words[2] = {0};
    uint64_t sp = cursor->value[HOST_SP];
    budget_spend(&cursor->state->budget, COST_KERNEL_READ);
    for (uint64_t at = sp;
         at < cfa && at - sp < LARGEST_RESUMING_FRAME && cursor_read_word(cursor, at, &words[1]);
         at += WORD_SIZE) {
        if (words[0] == cfa && words[1] && !stack_holds_word(cursor->bounds, words[1]))
            return at;
        words[0] = words[1];
    }
    return 0;
}

/* Gets the register that a frame on a second stack counts from. A step from such a frame moves SP
 * to that stack and forgets the stack's own register, so the frames after the first count from SP.
 */
static NOINLINE bool get_second_stack(struct cursor *cursor, uint64_t *base)
{
    uint64_t top;
    if (!(cursor->known & BIT(cursor->site.cfa_register)))
        return !cursor_is_on_own_stack(cursor) && cursor_get(cursor, HOST_SP, base);
    if (!cursor_get(cursor, cursor->site.cfa_register, base))
        return false;
    /* The callee may have pushed the link register and then jumped to a helper, whose rule took the
     * return address from the register. */
    if (!cursor_is_exact(cursor) && !cursor->return_slot && cursor_read_word(cursor, *base, &top) &&
        top == cursor->pc)
        *base += WORD_SIZE;
    return true;
}

static int apply_rule(struct cursor *cursor)
{
    const struct site *site = &cursor->site;
    bool indirect = site->rule_flags & JITUNWIND_RULE_INDIRECT;
    uint64_t base;
    uint64_t index = 0;
    if (HOST_HAS_LR && site->flags & SITE_ON_SECOND_STACK
            ? !get_second_stack(cursor, &base)
            : !cursor_get(cursor, site->cfa_register, &base))
        return missing(cursor, site->cfa_register);
    if (!get_optional(cursor, site->index_register, &index))
        return missing(cursor, site->index_register);
    uint64_t cfa = base + index * WORD_SIZE + (uint64_t)site->cfa_offset;
    if (indirect && !cursor_read_word(cursor, cfa, &cfa))
        return JITUNWIND_END_BAD_STACK;
    cfa += (uint64_t)site->cfa_addend;
    if (!makes_progress(cursor, cfa))
        return JITUNWIND_END_BAD_STACK;
    uint64_t slots_base = cfa;
    uint64_t return_base = cfa;
    if (!get_optional(cursor, site->slots_base, &slots_base))
        return missing(cursor, site->slots_base);
    if (!get_optional(cursor, site->return_base, &return_base))
        return missing(cursor, site->return_base);

    uint64_t pc;
    if (site->rule_flags & JITUNWIND_RULE_RETURN_SAVED) {
        cursor->return_slot = site->flags & SITE_RESUMING
                                  ? find_copied_return(cursor, cfa)
                                  : return_base + (uint64_t)site->return_offset;
        if (!cursor_read_word(cursor, cursor->return_slot, &pc))
            return JITUNWIND_END_BAD_STACK;
    } else {
        cursor->return_slot = 0;
        if (!cursor_get(cursor, site->return_register, &pc))
            return missing(cursor, site->return_register);
        /* The caller must not return through the same register, or the walk would loop. */
        cursor->known &= ~BIT(site->return_register);
    }

    const int32_t *slot = site->slots;
    for (uint32_t rest = site->saved; rest; rest &= rest - 1)
        cursor->value[lowest_bit(rest)] = slots_base + (uint64_t)*slot++;
    cursor->known = (cursor->known & HOST_CALLEE_SAVED & ~site->lost) | site->saved | BIT(HOST_SP);
    cursor->in_memory |= cursor->located = site->saved;
    cursor->value[HOST_SP] = cfa;
    cursor->pc = process_strip(pc);
    cursor->has_lost_frame_pointer |= (site->flags & SITE_RESUMING) != 0;
    cursor->flags = site->rule_flags & JITUNWIND_RULE_GUESSED || site->flags & SITE_RESUMING
                        ? JITUNWIND_FRAME_GUESSED
                        : 0;
    return STEPPED;
}

/* Steps out of glibc's setcontext on ARM64; see analysis/ucontext.c. When swapcontext is the
 * caller, x22 holds the address just after that call, where its own context will resume. The walk
 * then continues in the context that is being loaded. Any other caller can be unwound normally,
 * until its registers have been replaced. */
static int leave_setcontext(struct cursor *cursor)
{
    enum { X1 = 1, X22 = 22, CALL_TO_RESUMPTION = 12 };
    const uint64_t resumption = 0xaa0103fed503201f; /* nop; mov x30, x1 */
    const uint64_t hint_bits = 0xfe0;
    uint64_t context;
    uint64_t link = 0;
    uint64_t resumes_at = 0;
    if (!cursor_get(cursor, cursor->site.cfa_register, &context))
        return missing(cursor, cursor->site.cfa_register);
    if (!cursor->site.lost && cursor_get(cursor, HOST_LR, &link) &&
        cursor_get(cursor, X22, &resumes_at) && resumes_at - link != CALL_TO_RESUMPTION) {
        cursor->pc = link;
        cursor->return_slot = 0;
        cursor->flags = 0;
        cursor->known &= HOST_CALLEE_SAVED | BIT(HOST_SP);
        return STEPPED;
    }
    int result = load_context(cursor, context);
    uint64_t code;
    cursor->flags |= JITUNWIND_FRAME_GUESSED;
    /* A context that swapcontext saved is reported as it was when it stopped, inside that call. */
    if (result == STEPPED && cursor_read_word(cursor, cursor->pc, &code) &&
        (code & ~hint_bits) == resumption) {
        cursor->pc -= CALL_TO_RESUMPTION;
        cursor->value[X22] = cursor->value[X1];
    }
    return result;
}

enum repair { REPAIR_NONE, REPAIR_ACCEPTED, REPAIR_CHANGED };

static enum repair repair(struct cursor *cursor, uint64_t callee_pc)
{
    /* Acquire: the hook was filled in before it was published. */
    const struct repair_hook *hook = atomic_load_explicit(&repair_hook, memory_order_acquire);
    struct jitunwind_return address = {
        sizeof address, cursor->return_slot,    callee_pc,
        cursor->pc,     cursor->value[HOST_SP], (cursor->site.flags & SITE_FOLLOWS_CALL) != 0};
    if (!hook || !hook->function(hook->argument, &address))
        return REPAIR_NONE;
    if (address.value == cursor->pc && address.sp == cursor->value[HOST_SP])
        return REPAIR_ACCEPTED;
    cursor->pc = process_strip(address.value);
    cursor->value[HOST_SP] = address.sp;
    cursor->flags |= JITUNWIND_FRAME_REPAIRED;
    return REPAIR_CHANGED;
}

int cursor_locate_requiring(struct cursor *cursor, enum site_flags flag)
{
    int result = cursor_locate(cursor, NEED_FULL);
    bool is_bad = result == STEPPED && !(cursor->site.flags & flag);
    return is_bad ? JITUNWIND_END_BAD_RETURN : result;
}

/* Handles a return address that follows no call, or that lies at the boundary of a function. */
static int check_return_address(struct cursor *cursor, struct callee callee)
{
    enum repair repaired = repair(cursor, callee.pc);
    if (repaired == REPAIR_CHANGED)
        return cursor_locate_requiring(cursor, SITE_FOLLOWS_CALL);
    if (cursor->site.flags & SITE_FOLLOWS_CALL)
        return STEPPED;
    if (repaired == REPAIR_ACCEPTED) { /* the code will resume at exactly this instruction */
        cursor->flags |= JITUNWIND_FRAME_EXACT_PC | JITUNWIND_FRAME_REPAIRED;
        return cursor_locate(cursor, NEED_FULL);
    }
    if (frame_pointer_accept_return(cursor, &callee))
        return STEPPED;
    if (!HOST_HAS_LR && (callee.rule_flags & JITUNWIND_RULE_TAIL_JUMP))
        return coreclr_skip_stub_arguments(cursor);
    if (cursor->pc == 0 && stack_is_initial(cursor->value[HOST_SP]))
        return JITUNWIND_END_COMPLETE;
    if (callee.rule_flags & JITUNWIND_RULE_EXTENDED && callee.was_exact) {
        cursor->flags |= JITUNWIND_FRAME_EXACT_PC | JITUNWIND_FRAME_GUESSED;
        /* A context switch may go to the entry of a new fiber, which follows no call. */
        int result = cursor_locate(cursor, NEED_FULL);
        if (result != STEPPED || cursor->site.function == cursor->pc)
            return result;
    }
    return coreclr_find_faulting_frame(cursor, callee.source, callee.was_exact);
}

/* Assembly may keep its return address in a caller-saved register, across a call to a leaf that it
 * knows will preserve that register. */
static void keep_return_register(struct cursor *cursor, uint32_t known_in_callee)
{
    const struct site *site = &cursor->site;
    if (site->source && !(site->rule_flags & JITUNWIND_RULE_RETURN_SAVED))
        cursor->known |=
            known_in_callee & BIT(site->return_register) & ~(HOST_CALLEE_SAVED | BIT(HOST_LR));
}

/* The callee is a helper that builds its caller's frame. The rule at the return address describes
 * the finished frame, so the rule at the caller's entry is used instead. */
static int rewind_to_entry(struct cursor *cursor)
{
    if (!(cursor->site.flags & SITE_FOLLOWS_CALL))
        return JITUNWIND_END_BAD_RETURN;
    if (!cursor->site.function)
        return JITUNWIND_END_NO_RULE;
    cursor->pc = cursor->site.function;
    cursor->flags |= JITUNWIND_FRAME_EXACT_PC;
    return cursor_locate(cursor, NEED_FULL);
}

int cursor_leave(struct cursor *cursor, struct callee *callee)
{
    *callee = (struct callee){cursor->pc,          cursor->known,
                              cursor->site.source, cursor->site.rule_flags,
                              cursor->site.flags,  cursor_is_exact(cursor)};
    if (!callee->source)
        return walk_code_budget(cursor->state) ? JITUNWIND_END_NO_RULE : JITUNWIND_END_OVER_BUDGET;
    if (callee->rule_flags & JITUNWIND_RULE_OUTERMOST)
        return JITUNWIND_END_COMPLETE;
    if (!budget_spend(&cursor->state->budget, COST_STEP))
        return JITUNWIND_END_OVER_BUDGET;
    if (!(callee->rule_flags & JITUNWIND_RULE_SIGNAL))
        return apply_rule(cursor);
    if (HOST_HAS_LR && callee->rule_flags & JITUNWIND_RULE_EXTENDED)
        return leave_setcontext(cursor);
    return load_context(cursor, cursor->value[HOST_SP] + HOST_SIGNAL_CONTEXT_OFFSET);
}

int cursor_arrive(struct cursor *cursor, const struct callee *callee, enum site_need need)
{
    int result = cursor_locate(cursor, need);
    if (result != STEPPED || callee->rule_flags & JITUNWIND_RULE_SIGNAL)
        return result;
    keep_return_register(cursor, callee->known);
    if (callee->rule_flags & JITUNWIND_RULE_BUILDS_FRAME)
        return rewind_to_entry(cursor);
    return site_is_plain_return(&cursor->site) ? STEPPED : check_return_address(cursor, *callee);
}
