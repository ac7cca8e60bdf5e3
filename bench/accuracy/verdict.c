/* Asks a contestant for a stack, survives its crashes and hangs, and compares its answer with the
 * shadow stack. See verdict.h. */
#include "verdict.h"

#include <setjmp.h>
#include <unistd.h>

static sigjmp_buf escape;
static struct contestant *volatile walking;

void verdict_escape(bool is_hung)
{
    static const char message[] = "the benchmark's observer has crashed\n";
    if (!walking)
        _exit(write(STDERR_FILENO, message, sizeof message - 1) > 0 ? 1 : 2);
    walking->has_hung = is_hung;
    siglongjmp(escape, 1);
}

enum verdict verdict_of(const struct answer *answer, int *frame, uintptr_t running, int first_true)
{
    int truth = first_true;
    for (; *frame < answer->depth && truth <= shadow.depth; ++*frame, truth++) {
        /* On ARM64, stock libunwind gives an address one byte inside the call instruction. That
         * identifies the same call, so it counts as right. */
        if (shadow_pc(running, truth) - (uintptr_t)answer->pcs[*frame] > (CALL_PUSH == 0))
            return WRONG;
    }
    if (*frame == DEEPEST)
        return RIGHT;
    if (truth <= shadow.depth)
        return answer->has_claim && answer->is_complete ? WRONG : INCOMPLETE;
    return answer->has_claim && !answer->is_complete && answer->depth < DEEPEST ? INCOMPLETE
                                                                                : RIGHT;
}

static enum verdict walk_and_judge(const struct unwinder *walker, ucontext_t *context,
                                   struct answer *answer)
{
    int frame = 0;
    answer->depth = walker->walk(context, answer->pcs, DEEPEST);
    if (answer->depth > 1 && !answer->pcs[answer->depth - 1]) /* some end with a null address */
        answer->depth--;
    answer->has_claim = walker->claims_complete != NULL;
    answer->is_complete = walker->claims_complete && walker->claims_complete(context);
    return verdict_of(answer, &frame, moment_of(context).pc, 0);
}

enum verdict verdict_ask(struct contestant *contestant, ucontext_t *context, struct answer *answer)
{
    if (contestant->has_hung)
        return NOT_ASKED;
    if (sigsetjmp(escape, 0)) {
        walking = NULL;
        answer->depth = 0;
        return CRASHED;
    }
    walking = contestant;
    enum verdict verdict = walk_and_judge(contestant->unwinder, context, answer);
    if (verdict == RIGHT)
        verdict = walk_and_judge(contestant->unwinder, context, answer);
    walking = NULL;
    return verdict;
}
