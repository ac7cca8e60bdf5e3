/* Rules from .eh_frame, for registered code and for ELF objects. */
#pragma once

#include "formats/cfi.h"
#include "formats/formats.h"

/* A row of an .eh_frame_hdr's table. Rows are sorted by start. */
struct fde_index_entry {
    int32_t start; /* in an .eh_frame_hdr, both count from the header */
    int32_t fde;
};

/* Registered information: a run of CIEs and FDEs. */
bool eh_frame_is_valid(const struct function *function);
/* Finds the FDE that holds an address, by the function's index if it has one. */
bool eh_frame_find(const struct function *function, uint64_t address, struct fde *fde);
bool eh_frame_rule(const struct function *function, struct position position,
                   struct jitunwind_rule *rule);
/* Counts the FDEs that describe valid information's code, and lists them unless entries is NULL.
 * The list is in no order. A start counts from the code plus INT32_MIN, and an FDE likewise from
 * the information, so that both reach 4 GiB. */
size_t eh_frame_list(const struct function *function, struct fde_index_entry *entries);

enum fde_result { FDE_MALFORMED, FDE_HAS_NO_RULE, FDE_HAS_RULE };

/* Runs an FDE once, for an address of code. The two calls after it ask about that run. */
enum fde_result fde_rule(const struct arch *arch, struct reader *info, const struct fde *fde,
                         uint64_t address, struct cfi_machine *machine,
                         struct jitunwind_rule *rule);
/* A cold part has an FDE of its own, which starts with the frame already built. */
bool fde_starts_with_no_frame(const struct arch *arch, const struct cfi_machine *machine);
/* Whether the frame has saved the registers that pass an exception to a catch. */
bool fde_can_resume(const struct cfi_machine *machine);

/* Searches an .eh_frame_hdr for the only FDE that could hold an address. Returns 0 if none. */
uint64_t eh_frame_hdr_search(struct reader *info, uint64_t header_address, uint64_t address);

/* For an object with no .eh_frame_hdr. Linkers put .eh_frame near the end of a read-only segment,
 * and the first call finds its start there, or returns 0. The second looks through it for the FDE
 * that holds an address. */
uint64_t eh_frame_locate(struct reader *segment);
uint64_t eh_frame_scan(struct reader *info, uint64_t first, uint64_t address);
