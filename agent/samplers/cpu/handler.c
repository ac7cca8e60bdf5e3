#include "agent/samplers/cpu/handler.h"

#include "agent/samplers/cpu/signals.h"
#include "agent/session/agent.h"
#include "base/clock.h"

/* If a walk outlasts the period, the next signal is already waiting and the thread would never run
 * again. Taking it here adds its periods to this sample instead. */
static int take_waiting_periods(int number)
{
    const uint64_t mask = UINT64_C(1) << (number - 1);
    const struct timespec at_once = {0};
    siginfo_t info;
    if (syscall(SYS_rt_sigtimedwait, &mask, &info, &at_once, sizeof mask) != number)
        return 0;
    if (signals_is_from_timer(&info))
        return 1 + info.si_overrun;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), current_thread_id(), number, &info);
    return 0;
}

static void find_landmarks(struct cpu_signal *state, struct sample *sample,
                           const ucontext_t *context)
{
#ifdef __aarch64__
    uint64_t sp = context->uc_mcontext.sp;
#else
    uint64_t sp = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
#endif
    uint64_t top = sample->thread == state->first_thread ? state->top_of_first_thread
                                                         : (uintptr_t)pthread_self();
    landmarks_find(&state->landmarks, sample, top, sp);
}

/* It is not inlined, so that the handler needs little stack until it knows that there is room. */
__attribute__((noinline)) static void take_sample(struct agent *agent, int number, double periods,
                                                  void *context)
{
    struct cpu_signal *state = agent->cpu_signal;
    int64_t start = now(CLOCK_MONOTONIC);
    struct sample *sample =
        sample_begin(agent, PROFILE_CPU, periods, periods * (double)state->period);
    if (!sample)
        return;
    sample_walk(agent, sample, &(struct jitunwind_walk_options){.ucontext = context});
    sample_note_thread(agent, sample);
    if (queue_wanted_kinds(&agent->queue) & KIND_BIT(PROFILE_WALL))
        find_landmarks(state, sample, context);
    int waiting = take_waiting_periods(number);
    atomic_fetch_add_explicit(&state->signalled, waiting * state->period, memory_order_relaxed);
    sample->values[0] += waiting;
    sample->values[1] = sample->values[0] * (double)state->period;
    queue_submit(&agent->queue, sample);
    atomic_fetch_add_explicit(&agent->time_in_handler, now(CLOCK_MONOTONIC) - start,
                              memory_order_relaxed);
}

void cpu_handle_signal(int number, siginfo_t *info, void *context)
{
    if (!signals_is_from_timer(info)) {
        signals_pass_on(number, cpu_handle_signal);
        return;
    }
    int saved_errno = errno;
    struct agent *agent = &the_agent;
    struct cpu_signal *state = agent->cpu_signal;
    int64_t periods = 1 + (int64_t)info->si_overrun;
    bool has_room = alternate_stack_has_room(context);
    atomic_fetch_add_explicit(has_room ? &state->signalled : &state->without_room,
                              periods * state->period, memory_order_relaxed);
    if (has_room && queue_wanted_kinds(&agent->queue) & TIMED_KINDS)
        take_sample(agent, number, (double)periods, context);
    alternate_stack_provide(&state->alternate_stacks, context);
    errno = saved_errno;
}
