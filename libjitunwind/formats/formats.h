/* The common interface of the formats of unwind information. Each format is a pure, bounded
 * function from its bytes and a position to a rule, so it can run in a signal handler and on any
 * host. */
#pragma once

#include "arch/arch.h"
#include "os/reader.h"

enum { PLAIN_CODE_FLAGS = JITUNWIND_CODE_ROOT | JITUNWIND_CODE_TRUSTED };

struct cfi_machine;
struct fde_index_entry;

/* A range of code, and the unwind information that describes it. */
struct function {
    const struct arch *arch;
    enum jitunwind_format format;
    uint64_t start;
    uint64_t end;
    struct reader *info;
    uint64_t info_address;
    uint64_t base;
    /* Only for .eh_frame: storage for the evaluator, and an optional sorted index of the FDEs. */
    struct cfi_machine *machine;
    const struct fde_index_entry *index;
    size_t index_count;
};

/* An x64 RUNTIME_FUNCTION. An ARM64 one is converted to this with end equal to begin, since only
 * its unwind data has the length. */
struct runtime_function {
    uint32_t begin;
    uint32_t end;
    uint32_t unwind_data;
};

struct position {
    uint64_t pc;
    bool exact; /* pc is an interrupted instruction, and not a return address */
};

/* Returns an address inside the instruction that is executing. For a return address, that
 * instruction is the call before it. */
static inline uint64_t position_address(struct position position)
{
    return position.exact ? position.pc : position.pc - 1;
}

static inline bool format_has_info(enum jitunwind_format format)
{
    return format != JITUNWIND_ANALYZE && format != JITUNWIND_FRAME_POINTERS;
}

/* Returns the register in a method's JITUNWIND_CODE_STACK_REGISTER, or 0. */
static inline uint8_t format_stack_register(const struct jitunwind_method *method)
{
    return (uint8_t)(method->flags / JITUNWIND_CODE_STACK_REGISTER(1));
}

/* Copies a caller's query and its method, fills in the query's code_address, and finds the
 * architecture. Returns 0, or a negative errno value. */
int format_import_query(const struct jitunwind_rule_query *theirs,
                        struct jitunwind_rule_query *query, struct jitunwind_method *method,
                        const struct arch **arch);

/* Validates a caller's method, whose code has the address start, and fills in function and info.
 * info's budget must already be set. Returns 0, or an error of jitunwind_register. */
int format_open(const struct arch *arch, const struct jitunwind_method *method, uint64_t start,
                struct function *function, struct reader *info);

/* Returns false if the information has no rule for the position. */
bool format_rule(const struct function *function, struct reader *code, struct position position,
                 struct jitunwind_rule *rule);

bool arm64_xdata_is_valid(const struct function *function);
/* Returns the length of the code that the record at an address describes, or 0. */
uint64_t arm64_xdata_length(struct reader *info, uint64_t address);
bool arm64_xdata_rule(const struct function *function, struct position position,
                      struct jitunwind_rule *rule);

bool x64_unwind_info_is_valid(const struct function *function);
bool x64_unwind_info_rule(const struct function *function, struct reader *code,
                          struct position position, struct jitunwind_rule *rule);
/* Derives the rule in an epilog from the code, since UNWIND_INFO does not describe epilogs. Returns
 * false if pc is not in one. */
bool x64_epilog_rule(const struct function *function, struct reader *code, uint64_t pc,
                     bool has_fragments, struct jitunwind_rule *rule);
