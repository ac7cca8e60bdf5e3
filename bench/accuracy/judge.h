/* Judges every contestant at every instruction of a single-stepped thread. It is configured by
 * environment variables:
 *   BENCH_UNWINDERS  the contestants' libraries, separated by colons
 *   BENCH_STEPS      the most steps for one scenario
 *   BENCH_STRIDE     every contestant but the first is asked once in this many steps
 *   BENCH_FOLDER     the directory for the results; see records.h */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call this on the thread that will be stepped. stack_top is an address above all of its frames.
 * The scenarios together may take up to `lengths` times BENCH_STEPS steps. If is_program is set,
 * the process exits when it reaches the limit on steps. */
void judge_start(uintptr_t stack_top, int lengths, bool is_program);

/* Sets up the next scenario, which may take `length` times BENCH_STEPS steps. Judging starts when
 * the stepped thread enters `function`, and ends when that returns. If `function` is NULL, judging
 * starts at once. */
void judge_expect(const void *function, int length);
