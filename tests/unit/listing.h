/* Code with the truth written beside each instruction, against which any source of rules is held.
 */
#pragma once

#include <jitunwind.h>

enum { NOWHERE = -1 };

/* The state before the instruction runs. Distances are in bytes below the CFA. */
struct line {
    const char *hex;                      /* ARM64 as a word, x64 as bytes */
    int sp;                               /* or NOWHERE, if it has moved by an unknown amount */
    int fp;                               /* or NOWHERE, if it is not a frame pointer here */
    int return_slot;                      /* or NOWHERE */
    int saved_slot;                       /* of the listing's one watched register, or NOWHERE */
    enum { INTACT, CLOBBERED } registers; /* the link register and the watched one */
};

struct listing {
    enum jitunwind_arch arch;
    unsigned watched;
    const struct line *lines; /* ends with a null hex */
};

size_t parse_hex(const char *hex, uint8_t *bytes);

/* info is hex. Where the code lies is 0x10000, and the info 0x20000. */
void check_listing(struct listing listing, enum jitunwind_format format, const char *info);
int ask_listing(struct listing listing, enum jitunwind_format format, const char *info,
                size_t offset, struct jitunwind_rule *rule);
