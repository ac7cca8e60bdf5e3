/* DWARF call frame information, through libunwind's parser. */
#pragma once

#include "formats/formats.h"

/* Starts each CIE and FDE. */
struct entry_header {
    uint32_t length;       /* of what follows it; 0 ends the section */
    uint32_t cie_distance; /* back from this field; 0 in a CIE */
};

/* Registered information: a run of CIEs and FDEs. */
bool eh_frame_is_valid(const struct function *function);
bool eh_frame_rule(const struct function *function, struct position position,
                   struct jitunwind_rule *rule);

struct fde {
    uint64_t address;
    uint64_t start; /* the code that it describes */
    uint64_t end;
    bool can_resume; /* it has saved the registers that pass an exception to a catch */
};

enum fde_result { FDE_MALFORMED, FDE_HAS_NO_RULE, FDE_HAS_RULE };

/* Evaluates the FDE at fde->address for an address of code, and fills in its range. */
enum fde_result fde_rule(const struct arch *arch, struct reader *info, struct fde *fde,
                         uint64_t address, struct jitunwind_rule *rule);

/* Searches an .eh_frame_hdr for the only FDE that could hold an address. Returns 0 if none. */
uint64_t eh_frame_hdr_search(struct reader *info, uint64_t header_address, uint64_t address);
