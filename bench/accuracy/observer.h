/* Single-steps a workload's scenarios on a new thread, and judges the contestants on them. judge.h
 * lists the environment variables. */
#pragma once

/* A scenario_function is called twice for each scenario number: first to warm up, and then to be
 * stepped. It returns the scenario's limit on steps as a multiple of BENCH_STEPS, up to
 * LONGEST_SCENARIO. */
enum { LONGEST_SCENARIO = 5 };
typedef int scenario_function(int number, int is_stepped);

__attribute__((visibility("default"))) void observer_run(scenario_function *scenario, int count);
