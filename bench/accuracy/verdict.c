#include "verdict.h"

#include <pthread.h>
#include <setjmp.h>

static struct sigaction previous;
static sigjmp_buf escape;
static pthread_t judge;
static struct contestant *volatile walking;

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (walking && pthread_equal(pthread_self(), judge)) {
        walking->has_hung = info->si_code == SI_TKILL;
        siglongjmp(escape, 1);
    }
    if (info->si_code == SI_TKILL) /* the tracer's patience, while nobody was walking */
        return;
    if (previous.sa_flags & SA_SIGINFO)
        previous.sa_sigaction(number, info, context);
    else
        sigaction(number, &previous, NULL);
}

void verdict_start(void)
{
    const struct sigaction ours = {.sa_sigaction = on_fault,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    judge = pthread_self();
    sigaction(SIGSEGV, &ours, &previous);
}

static enum verdict judge_walk(const struct unwinder *walker, const struct shadow *shadow,
                               ucontext_t *context, int *frame)
{
    void *pcs[DEEPEST + 1];
    int depth = walker->walk(context, pcs, DEEPEST + 1);
    if (depth > 1 && !pcs[depth - 1]) /* some mark the end with a null */
        depth--;
    for (*frame = 0; *frame < depth; ++*frame) {
        if (*frame > shadow->depth)
            return WRONG;
        uintptr_t truth =
            *frame ? shadow->frames[shadow->depth - *frame].pc : moment_of(context).pc;
        /* Stock libunwind gives an address inside the call on ARM64, which serves as well. */
        if ((uintptr_t)pcs[*frame] != truth &&
            !(CALL_PUSH == 0 && (uintptr_t)pcs[*frame] == truth - 1))
            return WRONG;
    }
    bool is_whole = depth == shadow->depth + 1;
    bool says_whole = walker->claims_complete ? walker->claims_complete(context) : is_whole;
    if (says_whole)
        return is_whole ? RIGHT : WRONG;
    return INCOMPLETE;
}

enum verdict verdict_of(struct contestant *contestant, const struct shadow *shadow,
                        ucontext_t *context, int *frame)
{
    if (contestant->has_hung)
        return NOT_ASKED;
    if (sigsetjmp(escape, 0)) {
        walking = NULL;
        return CRASHED;
    }
    walking = contestant;
    enum verdict verdict = judge_walk(contestant->unwinder, shadow, context, frame);
    if (verdict == RIGHT)
        verdict = judge_walk(contestant->unwinder, shadow, context, frame);
    walking = NULL;
    return verdict;
}
