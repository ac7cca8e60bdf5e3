/* Finds FDEs in .eh_frame and derives rules from them, both for registered code and for ELF
 * objects. */
#pragma once

#include "formats/cfi.h"
#include "formats/formats.h"

/* An entry of the search table in .eh_frame_hdr. The entries are sorted by start. */
struct fde_index_entry {
    int32_t start; /* in an .eh_frame_hdr, both count from the header */
    int32_t fde;
};

/* Validates the information of a method that is being registered, which is a series of CIEs and
 * FDEs. */
bool eh_frame_is_valid(const struct function *function);
/* Finds the FDE that covers an address. It uses the function's index, if there is one. */
bool eh_frame_find(const struct function *function, uint64_t address, struct fde *fde);
bool eh_frame_rule(const struct function *function, struct position position,
                   struct jitunwind_rule *rule);
/* Counts the FDEs that describe a function's code, and lists them unless entries is NULL. The
 * information must be valid, and the list is not sorted. An entry's start is an offset into the
 * code plus INT32_MIN, and its fde is likewise an offset into the information. That bias lets both
 * reach 4 GiB. */
size_t eh_frame_list(const struct function *function, struct fde_index_entry *entries);

enum fde_result { FDE_MALFORMED, FDE_HAS_NO_RULE, FDE_HAS_RULE };

/* Runs an FDE once, and gives the rule at an address. The next two functions ask about the run that
 * this leaves in machine. */
enum fde_result fde_rule(const struct arch *arch, struct reader *info, const struct fde *fde,
                         uint64_t address, struct cfi_machine *machine,
                         struct jitunwind_rule *rule);
/* Returns whether the FDE starts as a function's entry does. The cold part of a function has an FDE
 * of its own, which starts with the frame already built. */
bool fde_starts_with_no_frame(const struct arch *arch, const struct cfi_machine *machine);
/* Returns whether the frame has saved the registers that pass an exception to a catch block, as the
 * function that resumes there does. */
bool fde_can_resume(const struct cfi_machine *machine);

/* Searches an .eh_frame_hdr for the only FDE that could cover an address. Returns the FDE's
 * address, or 0. */
uint64_t eh_frame_hdr_search(struct reader *info, uint64_t header_address, uint64_t address);

/* These two serve an object that has no .eh_frame_hdr. Linkers put .eh_frame near the end of a
 * read-only segment, and eh_frame_locate finds its start there. eh_frame_scan searches from that
 * start for the FDE that covers an address. Both return 0 on failure. */
uint64_t eh_frame_locate(struct reader *segment);
uint64_t eh_frame_scan(struct reader *info, uint64_t first, uint64_t address);
