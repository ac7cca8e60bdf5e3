/* The results that the observer writes for bench/harness, in the directory that BENCH_FOLDER names:
 *   steps  a struct record for each step, followed by zeros
 *   log    lines of text with the contestants' names, the memory map, and the misses
 * Both files are written as the program runs, because it may crash or close every file
 * descriptor. */
#pragma once

#include "verdict.h"

enum { MOST_CONTESTANTS = 16 };

struct record {
    struct moment at;
    uintptr_t fp;
    uintptr_t entry_sp;
    uintptr_t function; /* from jitunwind, like source; used only to group the results */
    uint32_t depth;
    uint16_t scenario;
    uint8_t arrival; /* an enum transfer */
    uint8_t source;
    char verdicts[MOST_CONTESTANTS];
};

/* Returns an environment variable's value. Ends the process if the variable is not set. */
const char *setting(const char *name);

struct record *records_open(size_t most_steps);
void records_log_unwinder(const char *name);
void records_log_maps(void);
/* Logs the true stack and the contestant's. It skips a miss if this contestant has already had the
 * same verdict after the same last correct frame. */
void records_log_miss(size_t step, int contestant, enum verdict verdict, uintptr_t pc,
                      const struct answer *answer);
