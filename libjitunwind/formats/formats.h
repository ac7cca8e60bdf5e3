/* Unwind information: pure, bounded functions from its bytes and a position to a rule. */
#pragma once

#include "arch/arch.h"
#include "os/reader.h"

struct cfi_machine;
struct fde_index_entry;

/* A range of code, and what describes it. */
struct function {
    const struct arch *arch;
    enum jitunwind_format format;
    uint64_t start;
    uint64_t end;
    struct reader *info;
    uint64_t info_address;
    uint64_t base;
    /* For .eh_frame: the storage to run it in, and optionally its FDEs, sorted. */
    struct cfi_machine *machine;
    const struct fde_index_entry *index;
    size_t index_count;
};

struct position {
    uint64_t pc;
    bool exact; /* otherwise pc is a return address */
};

/* An address inside the instruction that is under way. */
static inline uint64_t position_address(struct position position)
{
    return position.exact ? position.pc : position.pc - 1;
}

/* Checks a caller's method, whose code lies at start, and describes it through info, whose budget
 * must be set. Returns 0, or an error of jitunwind_register. */
int format_open(const struct arch *arch, const struct jitunwind_method *method, uint64_t start,
                struct function *function, struct reader *info);

/* Returns false if the information has no rule for the position. */
bool format_rule(const struct function *function, struct reader *code, struct position position,
                 struct jitunwind_rule *rule);

bool arm64_xdata_is_valid(const struct function *function);
/* The length of code that the record at an address describes, or 0. */
uint64_t arm64_xdata_length(struct reader *info, uint64_t address);
bool arm64_xdata_rule(const struct function *function, struct position position,
                      struct jitunwind_rule *rule);

bool x64_unwind_info_is_valid(const struct function *function);
bool x64_unwind_info_rule(const struct function *function, struct reader *code,
                          struct position position, struct jitunwind_rule *rule);
/* UNWIND_INFO leaves epilogs out. Returns false if pc is not part-way through one. */
bool x64_epilog_rule(const struct function *function, struct reader *code, uint64_t pc,
                     bool has_fragments, struct jitunwind_rule *rule);
