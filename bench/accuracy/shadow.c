#include "shadow.h"

#include <stdlib.h>

void shadow_push(struct shadow *shadow, uintptr_t pc, uintptr_t sp)
{
    if (shadow->depth == DEEPEST - 1)
        abort();
    shadow->frames[shadow->depth++] = (struct moment){pc, sp};
}

static void push_caller(struct shadow *shadow, const ucontext_t *at_entry)
{
    shadow_push(shadow, return_address_at_entry(at_entry), moment_of(at_entry).sp + CALL_PUSH);
}

void shadow_enter_handler(struct shadow *shadow, const ucontext_t *context)
{
    struct moment interrupted = moment_of(interrupted_context(context));
    shadow_push(shadow, interrupted.pc, interrupted.sp);
    push_caller(shadow, context);
}

enum transfer shadow_follow(struct shadow *shadow, struct moment before, const ucontext_t *context)
{
    struct moment now = moment_of(context);
    struct moment caller = shadow->frames[shadow->depth - 1];
    if (was_call(before, context)) {
        push_caller(shadow, context);
        return CALLED;
    }
    if (now.pc == caller.pc && now.sp == caller.sp) {
        shadow->depth--;
        return RETURNED;
    }
    if (now.pc - before.pc <= LONGEST_INSTRUCTION || now.sp <= caller.sp)
        return WENT_ON;
    /* A catch resumes, or OSR code takes over. On x64 that first pushes a word, as a call would. */
    while (shadow->frames[shadow->depth - 1].sp <= now.sp + CALL_PUSH)
        shadow->depth--;
    return RESTORED_CONTEXT;
}
