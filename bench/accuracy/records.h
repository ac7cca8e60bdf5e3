/* What the observer leaves for bench/harness, in the folder that BENCH_FOLDER names:
 *   steps  a struct record for each step, and zeros after the last
 *   log    lines for the contestants' names, the memory map, and the misses
 * Both are on disk as the program runs, since it may crash or close every descriptor. */
#pragma once

#include "verdict.h"

enum { MOST_CONTESTANTS = 16 };

struct record {
    struct moment at;
    uintptr_t fp;
    uintptr_t entry_sp;
    uintptr_t function; /* as jitunwind has it, like source; these only sort the results */
    uint32_t depth;
    uint16_t scenario;
    uint8_t arrival; /* an enum transfer */
    uint8_t source;
    char verdicts[MOST_CONTESTANTS];
};

/* Ends the process if the variable is not set. */
const char *setting(const char *name);

struct record *records_open(size_t most_steps);
void records_log_unwinder(const char *name);
void records_log_maps(void);
/* Logs the two stacks, unless this contestant has missed in this way after the same frame before.
 */
void records_log_miss(size_t step, int contestant, enum verdict verdict, uintptr_t pc,
                      const struct answer *answer);
