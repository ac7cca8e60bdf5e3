/* A function's disassembly, beside the rules that its information and its code give. */
#pragma once

#include "cli/explain/image.h"

struct listing {
    const struct image *image;
    bool only_conflicts;
    size_t disassembler;
    size_t instructions; /* counted so far */
    size_t differences;
    size_t conflicts;
    size_t unchecked;
};

bool listing_start(struct listing *listing, const struct image *image, bool only_conflicts);
/* Returns false if memory has run out. */
bool listing_print(struct listing *listing, const struct image_function *function);
/* Prints the counts. */
void listing_finish(struct listing *listing);
