/* Judges every contestant at every instruction of a stepped thread. The environment says how:
 *   BENCH_UNWINDERS  their libraries, between colons
 *   BENCH_STEPS      the most steps for one scenario
 *   BENCH_FOLDER     where the results go; see records.h
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On the thread that will be stepped. stack_top lies above all of its frames, and the scenarios
 * need up to `lengths` times BENCH_STEPS in all. */
void judge_start(uintptr_t stack_top, int lengths, bool is_program);

/* The next time that the thread is stepped, judging starts at a function's entry and ends at its
 * return. With no function, it starts at once. A program is ended at the limit of its steps. */
void judge_expect(const void *function, int length);
