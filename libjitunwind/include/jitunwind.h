/* jitunwind: a stack unwinder for JIT code. SPDX-License-Identifier: MIT
 *
 * Conventions
 * - No initialisation call comes first, and every call may be made from any thread.
 * - "Signal-safe" calls take no lock, never call malloc, use no file descriptor, never call the
 *   loader, are re-entrant and preserve errno. A walk needs up to 1.5 KiB of the caller's stack.
 * - Failures are negative errno values, and a call that fails changes nothing.
 * - A struct that starts with struct_size can grow. Zero it and set struct_size to its sizeof.
 *   One that is larger than this library knows gets -E2BIG unless the excess is zero.
 * - Registers go by their DWARF numbers, and are bits in masks.
 * - All copies of one version of the library in a process share one registry.
 */
#ifndef JITUNWIND_H
#define JITUNWIND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITUNWIND_VERSION "0.4.0"
#define JITUNWIND_API __attribute__((visibility("default")))

/* The library's version. Signal-safe. */
JITUNWIND_API const char *jitunwind_version(void);

/* ---- Registering code ---- */

enum jitunwind_format {
    JITUNWIND_ANALYZE,         /* no information: analyse the code */
    JITUNWIND_ARM64_XDATA,     /* one .xdata record, whose length is code_size */
    JITUNWIND_X64_UNWIND_INFO, /* one UNWIND_INFO, followed by any that it chains to */
    JITUNWIND_EH_FRAME,        /* CIEs and FDEs; code that they leave out is analysed */
};

/* One range of code, entered at its first byte. Register a method's funclets and fragments one by
 * one, with the same cookie. */
struct jitunwind_method {
    size_t struct_size;
    const void *code;
    size_t code_size; /* under 4 GiB, and ending below 2^48 */
    enum jitunwind_format format;
    const void *info; /* copied */
    size_t info_size;
    uint64_t info_address; /* where pc-relative info was meant to lie; 0 means at info */
    uint64_t base;         /* what RVAs in info count from, if it has any */
    const char *name;      /* optional, copied */
    uint64_t cookie;       /* the owner's, returned with each frame */
    uint32_t flags;        /* none is defined; unknown bits are refused */
};

/* Many functions, described by a sorted table of RUNTIME_FUNCTION entries as in a PE image:
 * {begin, unwind data} for ARM64 and {begin, end, unwind data} for x64, all 32-bit RVAs.
 * Code between entries is analysed. With JITUNWIND_ANALYZE there are no entries. */
struct jitunwind_table {
    size_t struct_size;
    const void *code;
    size_t code_size;
    enum jitunwind_format format;
    const void *entries; /* borrowed until jitunwind_unregister returns, as is the unwind data */
    size_t entry_count;
    uint64_t base;    /* what the RVAs count from */
    const char *name; /* optional, copied */
    uint64_t cookie;
    uint32_t flags; /* none is defined */
};

/* Return 0, or:
 *   -EBADMSG  the information is malformed, or does not describe the code
 *   -EEXIST   the range overlaps one that is registered
 *   -ENOTSUP  the format is another architecture's
 *   -EINVAL   a null pointer, an empty or impossible range, an unknown format or flag
 *   -ENOMEM
 * Not signal-safe. They never wait for a walk. */
JITUNWIND_API int jitunwind_register(const struct jitunwind_method *method);
JITUNWIND_API int jitunwind_register_table(const struct jitunwind_table *table);

/* Removes the method or table that starts at code, which may then be unmapped or reused at once.
 * Returns 0 or -ENOENT. Not signal-safe. For a table, it waits for any call that is reading that
 * table at the moment, and for no other. */
JITUNWIND_API int jitunwind_unregister(const void *code);

struct jitunwind_code {
    size_t struct_size;
    uint64_t start; /* the registered range */
    uint64_t size;
    uint64_t cookie;
    size_t name_length; /* the whole name's, whatever was copied */
    uint64_t function; /* in a table, the entry's range, or 0 between entries; otherwise the same */
    uint64_t function_size;
};

/* Finds the registration that holds an address; subtract one from a return address first.
 * Copies as much of the name as fits, terminated. Either of code and name may be NULL.
 * Returns 0, -ENOENT, or -EAGAIN if too many other calls are under way. Signal-safe. */
JITUNWIND_API int jitunwind_lookup(const void *address, struct jitunwind_code *code, char *name,
                                   size_t name_size);

/* Finds where the function, funclet or fragment that holds an address starts, in registered or
 * native code: what jitunwind_walk reports as a frame's function. Subtract one from a return
 * address first. Returns 0, -ENOENT if no unwind information says, -EINVAL or -EAGAIN. Signal-safe.
 */
JITUNWIND_API int jitunwind_find_function(const void *address, uint64_t *start);

/* ---- Registering code from a JIT's files ---- */

enum jitunwind_file_format {
    JITUNWIND_FILE_JITDUMP = 1, /* perf's jit-PID.dump; code with no unwinding record is analysed */
    JITUNWIND_FILE_PERF_MAP,    /* perf-PID.map; all code is analysed */
};

/* A file that describes this process's code, and what has been read of it. Calls on one must not
 * overlap. None of them is signal-safe, and none keeps a descriptor. */
struct jitunwind_file;

/* The file need not exist yet. Returns 0, -EINVAL or -ENOMEM. */
JITUNWIND_API int jitunwind_file_open(enum jitunwind_file_format format, const char *path,
                                      struct jitunwind_file **file);

/* Registers what has been added since the last call, in place of the file's earlier methods at the
 * same addresses. A record that is cut short waits for its rest, a malformed one is passed over,
 * and a file that was rewritten is read afresh. Returns how many methods it registered, or:
 *   -EBADMSG  a jitdump is not this architecture's, or a record's size is impossible
 *   -EPERM    it is not a regular file, or is owned by neither this user nor root
 *   an error of open or read, such as -ENOENT; or -ENOMEM
 * What was registered before the error stays, and a later call tries again from there. */
JITUNWIND_API int jitunwind_file_read(struct jitunwind_file *file);

/* Unregisters the file's methods. file may be NULL. */
JITUNWIND_API void jitunwind_file_close(struct jitunwind_file *file);

/* ---- Walking ---- */

/* The three calls below make the same walk and find the same frames. All are signal-safe, whatever
 * the registers hold.
 *
 * A walk's work is bounded. Frames whose rules are cached take a few nanoseconds each, up to the
 * caller's limit. For everything else a walk has 6,000 units, where a unit is the analysis of one
 * instruction, working out a rule from unwind data is about 15, and a read through the kernel
 * is 48. That comes to about a third of a millisecond, or 300 new frames. When it is spent, the
 * walk ends with JITUNWIND_END_OVER_BUDGET. The rules found so far stay cached, so the next walk
 * gets further. One rule may take 5,000 units, and then gets the best that has been found, which
 * may be none. */

/* Stores the interrupted PC, then return addresses, and returns their count. ucontext is a signal
 * handler's third argument, or NULL to start at the caller. */
JITUNWIND_API int jitunwind_backtrace(const void *ucontext, void **pcs, int max);

enum jitunwind_source {
    JITUNWIND_SOURCE_NONE,
    JITUNWIND_SOURCE_ARM64_XDATA,
    JITUNWIND_SOURCE_X64_UNWIND_INFO,
    JITUNWIND_SOURCE_EH_FRAME,
    JITUNWIND_SOURCE_ANALYSIS,
    JITUNWIND_SOURCE_SIGNAL_FRAME,
};

enum jitunwind_frame_flags {
    JITUNWIND_FRAME_EXACT_PC = 1 << 0,   /* pc was interrupted; otherwise it is a return address */
    JITUNWIND_FRAME_GUESSED = 1 << 1,    /* the step to here was a guess, and pc follows a call */
    JITUNWIND_FRAME_REPAIRED = 1 << 2,   /* pc came from the repair hook */
    JITUNWIND_FRAME_REGISTERED = 1 << 3, /* pc is in registered code, so cookie is set */
};

struct jitunwind_frame {
    size_t struct_size; /* set by the library */
    uint64_t pc;
    uint64_t sp;
    uint64_t function; /* where the function, funclet or fragment starts, or 0 if unknown */
    uint64_t cookie;
    enum jitunwind_source source; /* what gave the rule at pc */
    uint32_t flags;
};

/* Why a walk ended. Later versions may add reasons. */
enum jitunwind_end {
    JITUNWIND_END_COMPLETE,         /* it reached the entry of the thread or fiber */
    JITUNWIND_END_TRUNCATED,        /* max_frames was reached, or on_frame asked to stop */
    JITUNWIND_END_NO_RULE,          /* nothing says where the last frame's caller is */
    JITUNWIND_END_BAD_RETURN,       /* the next return address does not follow a call */
    JITUNWIND_END_BAD_STACK,        /* the stack is unreadable, or the next frame is not above */
    JITUNWIND_END_UNKNOWN_REGISTER, /* the rule needs a register whose value is not known */
    JITUNWIND_END_BUSY,             /* too many other walks were looking for rules */
    JITUNWIND_END_OVER_BUDGET,      /* the walk has done as much work as one may */
};

enum jitunwind_register {
    JITUNWIND_ARM64_FP = 29,
    JITUNWIND_ARM64_LR = 30,
    JITUNWIND_ARM64_SP = 31,
    JITUNWIND_X64_RBP = 6,
    JITUNWIND_X64_RSP = 7,
    JITUNWIND_REGISTER_COUNT = 32,
    JITUNWIND_VECTOR_COUNT = 8,
    JITUNWIND_NO_REGISTER = 0xff,
};

struct jitunwind_registers {
    uint64_t pc;
    uint64_t known; /* must include the stack pointer */
    uint64_t value[JITUNWIND_REGISTER_COUNT];
};

enum jitunwind_walk_flags {
    JITUNWIND_WALK_FROM_RETURN = 1 << 0, /* the first pc is a return address */
    /* Where a rule needs a frame pointer that is not known, guess it from the function's code. That
     * takes an analysis on every such walk. */
    JITUNWIND_WALK_GUESS_FP = 1 << 1,
};

struct jitunwind_walk_options {
    size_t struct_size;
    /* Where to start: at most one of these. With neither, the walk starts at the caller. */
    const void *ucontext;
    const struct jitunwind_registers *registers;
    /* Optional. Reads a word of the stack, which may be a copy; returns 0 on success.
     * Code is always that of this process. */
    int (*read)(void *argument, uint64_t address, uint64_t *value);
    /* Called for each frame, innermost first; returns 0 to go on. */
    int (*on_frame)(void *argument, const struct jitunwind_frame *frame);
    void *argument;
    uint32_t max_frames; /* 0 means 65,536 */
    uint32_t flags;
};

/* Reports each frame in full to on_frame. Returns an enum jitunwind_end, or -EINVAL. The callbacks
 * run on the caller's stack, with its signal mask, and must be signal-safe if the walk has to be.
 */
JITUNWIND_API int jitunwind_walk(const struct jitunwind_walk_options *options);

struct jitunwind_stack {
    size_t struct_size;
    uint64_t *pcs;     /* the interrupted PC, then return addresses */
    uint8_t *flags;    /* optional: each frame's enum jitunwind_frame_flags */
    uint32_t capacity; /* of both arrays, all of which may be written; at least 1 */
    uint32_t depth;    /* set by the library */
};

/* The call for a sampler: it fills arrays as fast as jitunwind_backtrace does, and says how sure
 * each frame is and why the walk ended. Whose code an address is can be asked later, with
 * jitunwind_lookup. options has no on_frame, and may be NULL to start at the caller.
 * Returns an enum jitunwind_end, or -EINVAL. */
JITUNWIND_API int jitunwind_capture(const struct jitunwind_walk_options *options,
                                    struct jitunwind_stack *stack);

/* Keeps the library whose code holds an address loaded for good, as RTLD_NODELETE does. Every walk
 * otherwise checks that a library from dlopen is still the same one.
 * Returns 0 or -ENOENT. Not signal-safe. */
JITUNWIND_API int jitunwind_pin_library(const void *address);

/* Short static names, such as "no rule" and "analysis". Signal-safe. */
JITUNWIND_API const char *jitunwind_end_name(enum jitunwind_end end);
JITUNWIND_API const char *jitunwind_source_name(enum jitunwind_source source);

/* ---- Repairing return addresses ---- */

struct jitunwind_return {
    size_t struct_size;    /* set by the library */
    uint64_t slot;         /* where value was read, or 0 if it was in a register */
    uint64_t callee_pc;    /* the frame that would return there */
    uint64_t value;        /* the hook may change these two */
    uint64_t sp;           /* the stack pointer after the return */
    uint32_t follows_call; /* if so, value may be genuine */
};

/* Returns non-zero if it repaired the address. It runs inside walks, so it must be signal-safe. */
typedef int jitunwind_repair_hook(void *argument, struct jitunwind_return *address);

/* Some runtimes swap a return address for a trampoline's. Every kind of walk, libunwind's too,
 * offers the hook each return address that follows no call or lies at the edge of a native
 * function. NULL removes the hook, but does not wait for calls in progress.
 * Returns 0, -EBUSY if there is a hook already, or -ENOMEM. Not signal-safe. */
JITUNWIND_API int jitunwind_set_repair_hook(jitunwind_repair_hook *hook, void *argument);

/* ---- Rules ---- */

enum jitunwind_arch {
    JITUNWIND_ARCH_ARM64 = 1,
    JITUNWIND_ARCH_X64,
};

enum jitunwind_rule_flags {
    JITUNWIND_RULE_RETURN_SAVED = 1 << 0,
    JITUNWIND_RULE_INDIRECT = 1 << 1,  /* as in a frame that realigns the stack */
    JITUNWIND_RULE_SIGNAL = 1 << 2,    /* the caller was interrupted; comes with INDIRECT */
    JITUNWIND_RULE_OUTERMOST = 1 << 3, /* there is no caller, and the other fields mean nothing */
    JITUNWIND_RULE_GUESSED = 1 << 4,   /* the code does not prove it */
    JITUNWIND_RULE_TAIL_JUMP = 1 << 5, /* guessed from a jump; a stub may have pushed arguments */
    JITUNWIND_RULE_BUILDS_FRAME = 1
                                  << 6, /* its caller's, so that is still as it was at its entry */
    JITUNWIND_RULE_EXTENDED = 1 << 7,   /* see the last fields of struct jitunwind_rule */
};

/* Where the caller's registers are, at one instruction:
 *   base = the value of cfa_register
 *   cfa  = INDIRECT ? *(base + cfa_offset) : base + cfa_offset        the caller's stack pointer
 *   pc   = RETURN_SAVED ? *((SIGNAL ? base : cfa) + return_offset) : the value of return_register
 *   r    = *((INDIRECT ? base : cfa) + offsets[r])                    for each r in saved
 * Callee-saved registers that are neither saved nor lost are unchanged. On ARM64, pc may carry a
 * pointer authentication code. */
struct jitunwind_rule {
    size_t struct_size;
    enum jitunwind_source source;
    uint32_t flags;
    uint32_t cfa_register;
    int32_t cfa_offset;
    uint32_t return_register;
    int32_t return_offset;
    uint32_t saved;
    uint32_t lost;
    int32_t offsets[JITUNWIND_REGISTER_COUNT];
    /* The same for ARM64's callee-saved vector registers. Bit and index 0 are d8. */
    uint32_t saved_vectors;
    uint32_t lost_vectors;
    int32_t vector_offsets[JITUNWIND_VECTOR_COUNT];
    /* With EXTENDED, these change the formulas above. They serve hand-written assembly, shadow call
     * stacks and context switches. Each of the last three is a register, or JITUNWIND_NO_REGISTER.
     */
    int32_t cfa_addend;     /* is added to the CFA, after any load */
    uint8_t index_register; /* eight times its value is added to base */
    uint8_t return_base;    /* what return_offset counts from, if not the CFA */
    uint8_t slots_base;     /* what offsets count from, if not the CFA */
};

enum jitunwind_query_flags {
    JITUNWIND_QUERY_EXTENDED = 1 << 8, /* the caller understands JITUNWIND_RULE_EXTENDED */
};

struct jitunwind_rule_query {
    size_t struct_size;
    enum jitunwind_arch arch;              /* either, on any host */
    const struct jitunwind_method *method; /* code points to the bytes; nothing is registered */
    uint64_t code_address;                 /* where the code was meant to lie; 0 means at code */
    size_t offset;                         /* of an instruction, from the start of the code */
    uint32_t flags; /* JITUNWIND_WALK_FROM_RETURN if offset follows a call, and those above */
};

/* Returns 0, -ENODATA if no rule can be found there, -EAGAIN if too many other calls are under way,
 * or an error of jitunwind_register. Reads nothing but code and info. Signal-safe. */
JITUNWIND_API int jitunwind_rule_at(const struct jitunwind_rule_query *query,
                                    struct jitunwind_rule *rule);

/* ---- Checking unwind information ---- */

enum jitunwind_verdict {
    JITUNWIND_NO_INSTRUCTION, /* none starts at this byte, or it is padding */
    JITUNWIND_RULE_HOLDS,
    JITUNWIND_RULE_MISSING,   /* the information has no rule here that the library can express */
    JITUNWIND_RULE_UNCHECKED, /* the code does not show whether the rule holds */
    /* The rest are conflicts: on some path through the code, the rule is false. */
    JITUNWIND_CONFLICT_CFA,
    JITUNWIND_CONFLICT_RETURN,
    JITUNWIND_CONFLICT_SLOT,     /* a register is not in the slot that the rule names */
    JITUNWIND_CONFLICT_REGISTER, /* it is called unchanged, but has been saved and overwritten */
    JITUNWIND_CONFLICT_VECTOR,   /* as for a slot; number 0 is d8 */
};

struct jitunwind_finding {
    uint8_t verdict;
    uint8_t number; /* of the register, in the last three */
};

/* Holds the rule at every instruction of a query's method against what the code does on the way
 * there. findings has room for one for each byte of the code, and the query's offset is ignored.
 * Returns 0, or an error of jitunwind_rule_at. Not signal-safe. */
JITUNWIND_API int jitunwind_check(const struct jitunwind_rule_query *query,
                                  struct jitunwind_finding *findings);

/* ---- Statistics ---- */

struct jitunwind_stats {
    size_t struct_size;
    uint64_t methods; /* registered now */
    uint64_t tables;
    uint64_t record_bytes;    /* their records, with those that wait to be freed */
    uint64_t cache_misses;    /* rules worked out, in all */
    uint64_t uncached_rules;  /* of those, ones that could not be kept */
    uint64_t analysed_rules;  /* of those, by analysis */
    uint64_t corrected_rules; /* of those, where the code proved its own CFI wrong */
    uint64_t busy_walks;
    uint64_t over_budget_walks;
    /* Misses by cause. With uncached_rules, these four add up to cache_misses. */
    uint64_t new_misses;     /* a first visit, or the first since code was registered or removed */
    uint64_t crowded_misses; /* its part of the cache was full, so it may have been evicted */
    uint64_t changed_misses; /* unregistered code had changed since its rule was cached */
    uint64_t detail_misses;  /* a rule was cached, but not with all that this walk needed */
    uint64_t interrupted_misses; /* of all misses, those at an interrupted PC */
};

/* Returns 0 or -EINVAL. Signal-safe. */
JITUNWIND_API int jitunwind_get_stats(struct jitunwind_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
