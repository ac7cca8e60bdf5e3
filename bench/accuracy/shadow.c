/* Maintains the shadow stack, by classifying each executed instruction from its effect on PC and
 * SP. See shadow.h. */
#include "shadow.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    MOST_FRAMES = 1 << 20,
    MOST_WAITING = 1024,
    NEAR = 8192, /* bytes; an SP further than this from every frame is on another stack */
};

struct shadow shadow;
static uintptr_t outermost_sp;
static struct waiting {
    struct shadow shadow;
    uintptr_t outermost_sp;
} waiting[MOST_WAITING];
static int waiting_count;

void shadow_start(const ucontext_t *context)
{
    if (!shadow.frames)
        shadow.frames = mmap(NULL, MOST_FRAMES * sizeof *shadow.frames, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    shadow.depth = 0;
    outermost_sp = moment_of(context).sp;
}

static void push(struct moment caller)
{
    if (shadow.frames == MAP_FAILED || shadow.depth == MOST_FRAMES)
        abort();
    shadow.frames[shadow.depth++] = caller;
}

static void push_caller(const ucontext_t *at_entry)
{
    push((struct moment){return_address_at_entry(at_entry), moment_of(at_entry).sp + CALL_PUSH});
}

void shadow_enter_handler(const ucontext_t *context, const ucontext_t *interrupted)
{
    push(moment_of(interrupted));
    push_caller(context);
}

static bool is_near(uintptr_t one, uintptr_t other)
{
    return one - other + NEAR <= (uintptr_t)2 * NEAR;
}

static bool is_on_this_stack(uintptr_t sp)
{
    for (int i = shadow.depth; i-- > 0;) {
        if (is_near(shadow.frames[i].sp, sp))
            return true;
    }
    return is_near(outermost_sp, sp);
}

static void swap_with(struct waiting *other)
{
    const struct waiting current = {shadow, outermost_sp};
    shadow = other->shadow;
    outermost_sp = other->outermost_sp;
    *other = current;
}

/* A suspended fiber resumes by returning from the call in which it stopped. If that has just
 * happened, this makes its stack the current one and returns true. */
static bool resume_fiber(struct moment now)
{
    for (int i = 0; i < waiting_count && i < MOST_WAITING; i++) {
        const struct shadow *other = &waiting[i].shadow;
        if (other->depth > 0 && other->frames[other->depth - 1].pc == now.pc &&
            other->frames[other->depth - 1].sp == now.sp) {
            swap_with(&waiting[i]);
            shadow.depth--;
            return true;
        }
    }
    return false;
}

enum transfer shadow_follow(struct moment before, const ucontext_t *context)
{
    struct moment now = moment_of(context);
    struct moment caller =
        shadow.depth ? shadow.frames[shadow.depth - 1] : (struct moment){0, UINTPTR_MAX};
    if (was_call(before, context)) {
        push_caller(context);
        return CALLED;
    }
    if (now.pc == caller.pc && now.sp == caller.sp) {
        shadow.depth--;
        return RETURNED;
    }
    if (now.pc - before.pc <= LONGEST_INSTRUCTION && !may_switch_stacks(before.pc))
        return WENT_ON;
    if (resume_fiber(now))
        return SWITCHED_STACKS;
    if (now.pc == caller.pc && may_switch_stacks(before.pc)) {
        shadow.depth--; /* clang's outliner makes functions that return with SP moved */
        return RETURNED;
    }
    if (may_switch_stacks(before.pc) && shadow.depth > 0 && !is_on_this_stack(now.sp)) {
        swap_with(&waiting[waiting_count++ % MOST_WAITING]);
        shadow_start(context);
        return SWITCHED_STACKS;
    }
    if (now.sp <= caller.sp)
        return WENT_ON;
    /* Several frames have gone at once, because execution resumed at a catch or OSR code took over.
     * On x86-64, OSR first pushes a word, as a call would. */
    while (shadow.depth > 0 && shadow.frames[shadow.depth - 1].sp <= now.sp + CALL_PUSH)
        shadow.depth--;
    return RESTORED_CONTEXT;
}
