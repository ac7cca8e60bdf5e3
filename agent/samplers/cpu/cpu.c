#include "agent/samplers/cpu/cpu.h"

#include "agent/samplers/cpu/kernel.h"
#include "agent/samplers/cpu/signals.h"
#include "agent/samplers/cpu/timers.h"
#include "agent/session/sample_labels.h"
#include "base/clock.h"

#define CPU_BETWEEN_SCANS (5 * MILLISECOND)
/* The times between scans. Waking the worker costs more than the scan, or than naming the samples.
 */
#define WHILE_THREADS_CHANGE (50 * MILLISECOND)
#define WHILE_STEADY (250 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)

/* Less time than this may only be waiting for its threads' next samples. */
enum { MISSING_PERIODS_TOLERATED = 4 };

struct cpu_sampler {
    struct sampler sampler;
    struct session *session;
    struct cpu_signal *signal;
    struct ledger ledger;
    struct timers timers;
    bool has_scanned;
    int64_t cpu_at_scan;
    int64_t steady_from;
    int64_t next_scan;
};

static void mask_during_faults(struct cpu_sampler *cpu)
{
    if (cpu->session->runtime->library)
        fault_mask_add(&cpu->signal->fault_mask, cpu->signal->number);
}

static bool claim_signal(struct cpu_sampler *cpu)
{
    struct cpu_signal *state = cpu->signal;
    if (!state->number || !signals_is_ours(state->number, cpu_handle_signal))
        state->number = signals_claim(cpu_handle_signal);
    mask_during_faults(cpu);
    timers_start(&cpu->timers, state->number, state->period);
    return state->number != 0;
}

/* If the signal has a new owner, the timers move to another at once. They do so even if that owner
 * passes our signals on, because its handler may not use the alternate stack. */
static void keep_signal(struct cpu_sampler *cpu)
{
    int taken = cpu->signal->number;
    if (taken && signals_is_ours(taken, cpu_handle_signal)) {
        mask_during_faults(cpu);
        return;
    }
    timers_stop(&cpu->timers);
    ledger_count_known_causes(&cpu->ledger);
    ledger_explain_rest(&cpu->ledger, UNSAMPLED_SIGNAL_TAKEN);
    if (claim_signal(cpu))
        log_line(LOG_INFO, "the application changed the action of signal %d; sampling uses %d now",
                 taken, cpu->signal->number);
    else
        LOG_ONCE(LOG_WARN, "sampling has stopped: every signal that it could use has an owner");
}

/* Time goes missing in threads that have not been found yet, in those that block the signal, and in
 * those that have ended. Only the first two kinds can still be examined. */
static void explain_missing_time(struct cpu_sampler *cpu, bool is_last)
{
    struct ledger *ledger = &cpu->ledger;
    int64_t period = cpu->signal->period;
    int64_t tick = kernel_tick_length();
    int64_t tolerated = MISSING_PERIODS_TOLERATED * (period > tick ? period : tick);
    ledger_count_known_causes(ledger);
    if (ledger_missing(ledger) < (is_last ? period : tolerated))
        return;
    thread_list_invalidate(&cpu->session->threads);
    timers_scan(&cpu->timers);
    timers_find_blockers(&cpu->timers, ledger_missing(ledger));
    ledger_count_known_causes(ledger);
    if (ledger_missing(ledger) >= tolerated)
        ledger_explain_rest(ledger, UNSAMPLED_SHORT_THREAD);
}

static void add_unsampled(struct session *session, const struct unsampled_time *time)
{
    struct window *window = &session->window;
    struct text labels = {0};
    double nanoseconds = (double)time->nanoseconds;
    uint32_t location = catalog_location(&window->catalog, 0, 0, unsampled_frame(time->cause), "");
    sample_labels_add(session, &labels, NULL, NULL, false);
    sample_labels_add_thread(session, &labels, time->thread.id, time->thread.name);
    window_add(
        window, PROFILE_CPU,
        &(struct stack){&location,
                        location != 0,
                        labels.bytes,
                        labels.length,
                        {nanoseconds / (double)window->profiles[PROFILE_CPU].period, nanoseconds}});
    text_free(&labels);
}

/* Moves the time that has a cause from the ledger to the window. Time from a pause is left out, and
 * so is the rest of the turn that the pause fell in. */
static void collect_unsampled(struct cpu_sampler *cpu, bool is_last)
{
    struct session *session = cpu->session;
    struct profile_facts *facts = &session->window.profiles[PROFILE_CPU].facts;
    bool is_wanted = !(queue_take_pauses(&session->agent->queue) & KIND_BIT(PROFILE_CPU)) &&
                     session_takes(session, PROFILE_CPU);
    *(is_wanted ? &facts->cpu_used : &facts->cpu_paused) += ledger_take_used(&cpu->ledger);
    late_threads_give_up(&cpu->ledger, is_last);
    for (struct unsampled_time time; ledger_take_unsampled(&cpu->ledger, &time);) {
        if (is_wanted)
            add_unsampled(session, &time);
    }
}

/* Looks for new threads and for a new owner of the signal, unless the process has been idle.
 * Returns the time until the next scan. */
static int64_t scan(struct cpu_sampler *cpu)
{
    int64_t used = now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
    if (cpu->has_scanned && used - cpu->cpu_at_scan < CPU_BETWEEN_SCANS)
        return LONGEST_WAIT;
    cpu->has_scanned = true;
    cpu->cpu_at_scan = used;
    keep_signal(cpu);
    alternate_stack_sweep(&cpu->signal->alternate_stacks);
    int64_t time = now(CLOCK_MONOTONIC);
    if (timers_scan(&cpu->timers))
        cpu->steady_from = time + SECOND;
    explain_missing_time(cpu, false);
    if (time < cpu->steady_from)
        return WHILE_THREADS_CHANGE;
    /* CoreCLR announces its own threads, so there a scan seldom finds one. */
    return cpu->session->runtime->library ? LONGEST_WAIT : WHILE_STEADY;
}

/* Other samplers wake the worker far more often than a scan is needed. A scan that is nearly due is
 * done at once, so that the worker need not wake again for it. */
static int64_t poll_threads(struct sampler *sampler)
{
    struct cpu_sampler *cpu = (struct cpu_sampler *)sampler;
    collect_unsampled(cpu, false);
    if (now(CLOCK_MONOTONIC) + WHILE_THREADS_CHANGE >= cpu->next_scan) {
        int64_t pause = scan(cpu);
        cpu->next_scan = now(CLOCK_MONOTONIC) + pause;
    }
    return cpu->next_scan;
}

/* A thread's first sample also stands for the time that it used before it had a timer. */
static void weigh(struct sampler *sampler, const struct sample *sample, double values[MOST_VALUES])
{
    struct cpu_sampler *cpu = (struct cpu_sampler *)sampler;
    if (sample->kind != PROFILE_CPU)
        return;
    double late = (double)late_threads_take(&cpu->ledger, sample->thread);
    values[0] += late / (double)cpu->signal->period;
    values[1] += late;
    timers_note_sample(&cpu->timers, sample->thread, (int64_t)values[1]);
}

static void stop(struct sampler *sampler)
{
    struct cpu_sampler *cpu = (struct cpu_sampler *)sampler;
    if (cpu->has_scanned)
        explain_missing_time(cpu, false); /* while the threads still have their timers */
    timers_stop(&cpu->timers);
    fault_mask_remove(&cpu->signal->fault_mask);
    alternate_stack_sweep(&cpu->signal->alternate_stacks);
}

/* In the last window, the time since each thread's last sample is unsampled too. */
static void close_window(struct sampler *sampler, bool is_last)
{
    struct cpu_sampler *cpu = (struct cpu_sampler *)sampler;
    collect_unsampled(cpu, false);
    explain_missing_time(cpu, is_last);
    if (is_last)
        ledger_explain_rest(&cpu->ledger, UNSAMPLED_END);
    collect_unsampled(cpu, is_last);
}

static void destroy(struct sampler *sampler)
{
    struct cpu_sampler *cpu = (struct cpu_sampler *)sampler;
    thread_stacks_invalidate(&cpu->timers.stacks);
    vector_free(&cpu->ledger.unsampled);
    free(cpu);
}

static void thread_started(struct sampler *sampler, pid_t id)
{
    timers_add(&((struct cpu_sampler *)sampler)->timers, id);
}

bool cpu_sampler_add(struct session *session, bool is_whole_life)
{
    struct agent *agent = session->agent;
    if (!agent->cpu_signal)
        agent->cpu_signal = session_allocate(sizeof *agent->cpu_signal);
    struct cpu_sampler *cpu = agent->cpu_signal ? session_allocate(sizeof *cpu) : NULL;
    if (!cpu)
        return false;
    cpu->sampler = (struct sampler){.poll = poll_threads,
                                    .weigh = weigh,
                                    .stop = stop,
                                    .close_window = close_window,
                                    .destroy = destroy,
                                    .thread_started = thread_started};
    cpu->session = session;
    cpu->signal = agent->cpu_signal;
    cpu->signal->period = session->window.profiles[PROFILE_CPU].period;
    cpu->signal->first_thread = getpid();
    cpu->signal->top_of_first_thread = landmarks_top_of_first_thread();
    ledger_open(&cpu->ledger, cpu->signal, &agent->threads, is_whole_life);
    timers_init(&cpu->timers, &cpu->ledger, &session->threads, &agent->threads);
    session_add_sampler(session, &cpu->sampler);
    bool has_signal = claim_signal(cpu);
    if (!has_signal)
        log_line(LOG_ERROR, "not profiling: every signal that the agent could use has an owner");
    return has_signal;
}

void cpu_sampler_note_throw(struct agent *agent)
{
    if (agent->cpu_signal)
        fault_mask_unblock(&agent->cpu_signal->fault_mask);
}

void cpu_sampler_leave_child(struct agent *agent)
{
    if (agent->cpu_signal)
        fault_mask_remove(&agent->cpu_signal->fault_mask);
}
