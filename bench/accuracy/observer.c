/* Runs each scenario of a workload twice on a new thread: once to warm it up, and once under the
 * stepper. See observer.h. */
#include "observer.h"

#include "judge.h"
#include "stepper.h"

#include <pthread.h>
#include <stdlib.h>

static scenario_function *workload;
static int scenario_count;

static __attribute__((noinline)) void stepped_scenario(const int *number)
{
    workload(*number, true);
    __asm__ volatile(""); /* no tail call */
}

static void *run_thread(void *unused)
{
    /* The call goes through a pointer, so that the compiler cannot clone the function. The judge
     * waits for this exact address. */
    void (*volatile stepped)(const int *) = stepped_scenario;
    judge_start((uintptr_t)pthread_self() - 2 * sizeof(void *), LONGEST_SCENARIO * scenario_count,
                false);
    for (int number = 0; number < scenario_count; number++) {
        judge_expect((const void *)stepped, workload(number, false));
        stepper_step_this_thread();
        stepped(&number);
    }
    return unused;
}

void observer_run(scenario_function *scenario, int count)
{
    pthread_t thread;
    workload = scenario;
    scenario_count = count;
    if (pthread_create(&thread, NULL, run_thread, NULL) != 0)
        abort();
    pthread_join(thread, NULL);
}
