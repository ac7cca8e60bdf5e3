/* The stepper's client. After each instruction it updates the shadow stack, asks every contestant
 * for the stack, and records the verdicts. See judge.h. */
#include "judge.h"

#include "load_unwinder.h"
#include "records.h"
#include "stepper.h"

#include <jitunwind.h>
#include <string.h>
#include <unistd.h>

enum {
    SLOW_PEER_STRIDE = 101,
    LONGEST_SWITCH = 64, /* the most instructions that a context switch takes */
};

static struct contestant contestants[MOST_CONTESTANTS];
static int contestant_count;
static struct answer answers[LONGEST_SWITCH][MOST_CONTESTANTS]; /* of the latest steps */
static struct record *records;
static size_t record_count;
static size_t record_limit;
static size_t most_steps;
static size_t stride; /* every contestant but the first is asked once in this many steps */
static bool ends_at_limit;

static struct scenario {
    uint16_t number;
    uintptr_t entry;
    bool has_begun;
    struct moment end;
    struct moment before;
} scenario;

static int keep_first(void *first, const struct jitunwind_frame *frame)
{
    *(struct jitunwind_frame *)first = *frame;
    return 1;
}

static void judge_all(ucontext_t *context, enum transfer arrival)
{
    struct jitunwind_frame first = {0};
    struct record record = {.at = moment_of(context),
                            .fp = (uintptr_t)CONTEXT_FP(context),
                            .depth = (uint32_t)shadow.depth,
                            .scenario = scenario.number,
                            .arrival = (uint8_t)arrival};
    record.entry_sp =
        (shadow.depth ? shadow.frames[shadow.depth - 1] : scenario.end).sp - CALL_PUSH;
    for (int i = 0; i < contestant_count; i++) {
        struct answer *answer = &answers[record_count % LONGEST_SWITCH][i];
        size_t period =
            (i ? stride : 1) * (contestants[i].unwinder->is_slow ? SLOW_PEER_STRIDE : 1);
        bool sits_out = record_count % period != 0;
        enum verdict verdict = sits_out ? NOT_ASKED : verdict_ask(&contestants[i], context, answer);
        record.verdicts[i] = (char)verdict;
        if (verdict != RIGHT && verdict != NOT_ASKED)
            records_log_miss(record_count, i, verdict, record.at.pc, answer);
    }
    if (!ends_at_limit)
        jitunwind_walk(
            &(struct jitunwind_walk_options){.struct_size = sizeof(struct jitunwind_walk_options),
                                             .ucontext = context,
                                             .on_frame = keep_first,
                                             .argument = &first});
    record.function = first.function;
    record.source = (uint8_t)first.source;
    records[record_count++] = record;
}

/* A function that switches contexts has two true stacks: the one that called it, and the one that
 * it switches to. The second, which may or may not include the frame where the switch lands, is
 * known only afterwards. This function therefore judges the recent wrong answers again, against the
 * new stack. */
static void judge_switch_again(uintptr_t landing)
{
    for (size_t step = record_count; step-- > 0 && record_count - step <= LONGEST_SWITCH;) {
        for (int i = 0; i < contestant_count; i++) {
            char *verdict = &records[step].verdicts[i];
            const struct answer *answer = &answers[step % LONGEST_SWITCH][i];
            for (int first_true = 0; first_true < 2 && *verdict == WRONG; first_true++) {
                int frame = 1;
                *verdict = (char)verdict_of(answer, &frame, landing, first_true);
            }
        }
        if (records[step].arrival != WENT_ON)
            break;
    }
}

static enum transfer follow(const ucontext_t *context)
{
    enum transfer arrival = shadow_follow(scenario.before, context);
    /* A longjmp may land in a function that has already returned, such as musl's sigsetjmp. The
     * shadow stack learns of that frame only when the function returns a second time. */
    bool is_unexpected = arrival == WENT_ON && may_switch_stacks(scenario.before.pc);
    if (arrival == RESTORED_CONTEXT || arrival == SWITCHED_STACKS || is_unexpected)
        judge_switch_again(moment_of(context).pc);
    return arrival;
}

static bool observe(ucontext_t *context, const ucontext_t *interrupted)
{
    struct moment now = moment_of(context);
    enum transfer arrival = CALLED;
    if (!scenario.has_begun) {
        if (scenario.entry && now.pc != scenario.entry)
            return true;
        if (scenario.entry)
            scenario.end = (struct moment){return_address_at_entry(context), now.sp + CALL_PUSH};
        scenario.has_begun = true;
        shadow_start(context);
    } else if (interrupted) {
        if (moment_of(interrupted).pc != scenario.before.pc) /* that instruction has run */
            follow(interrupted);
        shadow_enter_handler(context, interrupted);
    } else {
        arrival = follow(context);
    }
    if (record_count == record_limit || (now.pc == scenario.end.pc && now.sp == scenario.end.sp))
        return false;
    judge_all(context, arrival);
    scenario.before = now;
    return true;
}

static void on_stop(void)
{
    records_log_maps();
    if (ends_at_limit && record_count == record_limit)
        _exit(EXIT_SUCCESS);
}

void judge_start(uintptr_t stack_top, int lengths, bool is_program)
{
    static struct stepper_client client = {observe, on_stop, verdict_escape, false};
    char *paths = strdup(setting("BENCH_UNWINDERS"));
    most_steps = strtoul(setting("BENCH_STEPS"), NULL, 10);
    stride = strtoul(setting("BENCH_STRIDE"), NULL, 10);
    records = records_open(most_steps * (size_t)lengths);
    for (char *rest = paths; rest && contestant_count < MOST_CONTESTANTS;) {
        const struct unwinder *loaded = load_unwinder(strsep(&rest, ":"));
        contestants[contestant_count++].unwinder = loaded;
        records_log_unwinder(loaded->name);
        if (loaded->prepare)
            loaded->prepare(stack_top);
        loaded->walk(NULL, answers[0][0].pcs, 1); /* some unwinders allocate on their first walk */
    }
    free(paths);
    records_log_maps();
    ends_at_limit = client.needs_own_stack = is_program;
    stepper_install(&client);
}

void judge_expect(const void *function, int length)
{
    scenario = (struct scenario){.number = scenario.number + 1, .entry = (uintptr_t)function};
    record_limit = record_count + most_steps * (size_t)length;
}
