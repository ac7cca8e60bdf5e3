/* The survey compares parts of the library with other implementations, over all the code of real
 * libraries. This header declares its checks and what they share. */
#pragma once

#include "analysis/analysis.h"
#include "formats/eh_frame.h"
#include "registry/module.h"

/* One function of a loaded library. Checks run on a scratch stack. */
struct surveyed {
    const char *library;
    uint64_t bias;
    struct reader code;
    struct reader info;
    struct fde fde;
    unsigned stride; /* a slow check looks at one instruction in this many */
    uint64_t checked;
    uint64_t passed_over;
    uint64_t failed;
};

/* Counts a failure, and prints its place. */
void fail_at(struct surveyed *function, uint64_t address, const char *what);
/* Decodes the instruction at an address with capstone. */
struct instruction instruction_at(const struct surveyed *function, uint64_t address);

void check_cfi(struct surveyed *function);
void check_decoder(struct surveyed *function);
void check_call_sites(struct surveyed *function);
void check_data_stands(struct surveyed *function);
