/* Steps through a workload's scenarios on a new thread. judge.h has the settings. */
#pragma once

/* Called twice for each number: first to warm up, then to be stepped. It returns how many times
 * BENCH_STEPS the scenario needs, up to LONGEST_SCENARIO. */
enum { LONGEST_SCENARIO = 5 };
typedef int scenario_function(int number, int is_stepped);

__attribute__((visibility("default"))) void observer_run(scenario_function *scenario, int count);
