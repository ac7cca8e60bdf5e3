/* Prints a function's disassembly, beside the rules from its unwind data and from code analysis. */
#pragma once

#include "cli/explain/image.h"

struct listing {
    const struct image *image;
    bool only_conflicts;
    size_t disassembler;
    size_t instructions; /* this and the following are running totals */
    size_t differences;
    size_t conflicts;
    size_t unchecked;
};

bool listing_start(struct listing *listing, const struct image *image, bool only_conflicts);
/* Prints one function. Returns false if memory ran out. */
bool listing_print(struct listing *listing, const struct image_function *function);
/* Prints the totals, and closes the disassembler. */
void listing_finish(struct listing *listing);
