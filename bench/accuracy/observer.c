#include "observer.h"

#include "load_unwinder.h"
#include "thread_root.h"
#include "tracer.h"
#include "verdict.h"

#include <errno.h>
#include <jitunwind.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_CONTESTANTS = 16, SLOW_PEER_STRIDE = 101, LINE_SIZE = 512 };

enum { VDSO_SIZE = 8192, LONGEST_VDSO_CALL = 200 };

struct record {
    struct moment at;
    uintptr_t fp;
    uintptr_t caller_sp;
    uintptr_t culprit;           /* the last frame that the first contestant got right */
    struct jitunwind_frame kind; /* only to sort the results by */
    int scenario;
    int depth;
    enum transfer arrival;
    char verdicts[MOST_CONTESTANTS + 1];
};

static struct contestant contestants[MOST_CONTESTANTS];
static int contestant_count;
static scenario_function *workload;
static int scenario_count;
static int scenario_number;
static size_t most_steps;
static struct record *records;
static size_t record_count;
static size_t record_limit;
static struct shadow root;
static struct shadow shadow; /* empty until the scenario is entered */
static struct moment before;
static volatile bool is_stepping;

static __attribute__((noinline)) void stepped_scenario(void)
{
    workload(scenario_number, true);
    __asm__ volatile(""); /* no tail call */
}

static int keep_first(void *first, const struct jitunwind_frame *frame)
{
    *(struct jitunwind_frame *)first = *frame;
    return 1;
}

static void judge_all(ucontext_t *context, enum transfer arrival)
{
    struct record *record = &records[record_count++];
    *record = (struct record){.at = moment_of(context),
                              .fp = (uintptr_t)CONTEXT_FP(context),
                              .caller_sp = shadow.frames[shadow.depth - 1].sp - CALL_PUSH,
                              .scenario = scenario_number,
                              .depth = shadow.depth,
                              .arrival = arrival};
    for (int i = 0; i < contestant_count; i++) {
        int frame = 0;
        bool sits_out = contestants[i].unwinder->is_slow && record_count % SLOW_PEER_STRIDE != 0;
        record->verdicts[i] =
            (char)(sits_out ? NOT_ASKED : verdict_of(&contestants[i], &shadow, context, &frame));
        if (i == 0)
            record->culprit =
                frame > 1 ? shadow.frames[shadow.depth - frame + 1].pc : record->at.pc;
    }
    jitunwind_walk(
        &(struct jitunwind_walk_options){.struct_size = sizeof(struct jitunwind_walk_options),
                                         .ucontext = context,
                                         .on_frame = keep_first,
                                         .argument = &record->kind});
}

/* The vDSO reads the clock again if a tick came meanwhile, and under slow stepping one always has.
 */
static bool is_stuck_in_vdso(uintptr_t pc)
{
    static int steps;
    steps = pc - getauxval(AT_SYSINFO_EHDR) < VDSO_SIZE ? steps + 1 : 0;
    return steps > LONGEST_VDSO_CALL;
}

/* Returns whether to take another step. */
static bool observe(const siginfo_t *info, ucontext_t *context)
{
    enum transfer arrival = CALLED;
    if (shadow.depth == 0) {
        if (moment_of(context).pc != (uintptr_t)stepped_scenario)
            return true;
        shadow = root;
        before = moment_of(context);
        shadow_push(&shadow, return_address_at_entry(context), before.sp + CALL_PUSH);
    } else if (step_entered_handler(info)) {
        shadow_enter_handler(&shadow, context);
    } else {
        arrival = shadow_follow(&shadow, before, context);
    }
    for (bool has_moved = true; has_moved; arrival = WENT_ON) {
        if (shadow.depth == root.depth || record_count == record_limit ||
            is_stuck_in_vdso(moment_of(context).pc))
            return false;
        struct moment now = moment_of(context);
        judge_all(context, arrival);
        has_moved = finish_exclusive(before, context);
        before = now;
    }
    return true;
}

static void ask_for_step(void)
{
    syscall(SYS_tkill, syscall(SYS_gettid), STEP_SIGNAL);
}

static void on_step(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    (void)number;
    clear_trap_flag(context);
    is_stepping = is_stepping && observe(info, context);
    if (is_stepping)
        ask_for_step();
    errno = saved_errno;
}

static void *run_thread(void *unused)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_RESTART};
    uintptr_t own_return = strip_signature((uintptr_t)__builtin_return_address(0));
    shadow_push(&root, first_return_address(own_return, __builtin_frame_address(0)), UINTPTR_MAX);
    shadow_push(&root, own_return, UINTPTR_MAX);
    for (int i = 0; i < contestant_count; i++) {
        void *pcs[DEEPEST];
        if (contestants[i].unwinder->prepare)
            contestants[i].unwinder->prepare((uintptr_t)pthread_self() - 2 * sizeof(void *));
        contestants[i].unwinder->walk(NULL, pcs, DEEPEST); /* some allocate on their first walk */
    }
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigaction(STEP_SIGNAL, &action, NULL);
    verdict_start();
    tracer_attach_to_this_thread();
    for (scenario_number = 0; scenario_number < scenario_count; scenario_number++) {
        int length = workload(scenario_number, false);
        shadow.depth = 0;
        record_limit = record_count + most_steps * (size_t)length;
        is_stepping = true;
        ask_for_step();
        stepped_scenario();
    }
    return unused;
}

static void write_records(FILE *file)
{
    char line[LINE_SIZE];
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int i = 0; i < contestant_count; i++)
        (void)fprintf(file, "unwinder %s\n", contestants[i].unwinder->name);
    while (maps && fgets(line, sizeof line, maps))
        (void)fprintf(file, "map %s", line);
    for (const struct record *r = records; r < records + record_count; r++)
        (void)fprintf(file, "step %lx %lx %lx %lx %lx %lx %x %x %x %s %s\n", r->at.pc, r->at.sp,
                      r->fp, r->caller_sp, r->culprit, r->kind.function, r->scenario, r->depth,
                      r->arrival, r->verdicts, jitunwind_source_name(r->kind.source));
    if (!maps || fclose(maps) != 0 || fclose(file) != 0)
        abort();
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value) {
        (void)fprintf(stderr, "%s is not set\n", name);
        exit(EXIT_FAILURE);
    }
    return value;
}

void observer_run(scenario_function *scenario, int count)
{
    pthread_t thread;
    char *paths = strdup(setting("BENCH_UNWINDERS"));
    FILE *file = fopen(setting("BENCH_RECORDS"), "w");
    for (char *rest = paths; rest && contestant_count < MOST_CONTESTANTS;)
        contestants[contestant_count++].unwinder = load_unwinder(strsep(&rest, ":"));
    free(paths);
    workload = scenario;
    scenario_count = count;
    most_steps = strtoul(setting("BENCH_STEPS"), NULL, 10);
    records = calloc(most_steps * LONGEST_SCENARIO * (size_t)count, sizeof *records);
    if (!file || !records || pthread_create(&thread, NULL, run_thread, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
    write_records(file);
}
