/* jitunwind: a stack unwinder for JIT code. SPDX-License-Identifier: MIT
 *
 * Conventions
 * - The library needs no initialisation call, and every function may be called from any thread.
 * - A function marked "Signal-safe" may be called from a signal handler. It takes no lock, never
 *   calls malloc or the dynamic loader, uses no file descriptor, is re-entrant and preserves errno.
 *   A walk needs up to 1.5 KiB of the caller's stack, or 2.5 KiB if it has a read function.
 * - Functions report failure as a negative errno value, and a call that fails changes nothing.
 * - A struct that starts with struct_size may gain fields in later versions. Zero the struct and
 *   set struct_size to its sizeof. If it is larger than this library's version of the struct, the
 *   call returns -E2BIG unless all the extra bytes are zero.
 * - Registers are identified by their DWARF numbers. In a mask, bit n stands for register n.
 * - All copies of one version of the library in a process share one registry of code.
 *
 * Terms
 * - A rule says how to find the caller's registers at one instruction.
 * - The CFA (canonical frame address) is the value of the stack pointer in the caller.
 * - CFI (call frame information) is DWARF's unwind information, as found in .eh_frame.
 * - Analysis derives a rule from the machine code, where there is no usable unwind information.
 * - An RVA (relative virtual address) is a 32-bit offset from a base address.
 * - A funclet is an exception handler that is compiled as a function of its own. A fragment is a
 *   part of a function that has its own unwind information. */
#ifndef JITUNWIND_H
#define JITUNWIND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITUNWIND_VERSION "0.4.0"
#define JITUNWIND_API __attribute__((visibility("default")))

/* Returns the library's version as a static string. Signal-safe. */
JITUNWIND_API const char *jitunwind_version(void);

/* ---- Registering code ---- */

enum jitunwind_format {
    /* There is no unwind information, so the code is analysed. */
    JITUNWIND_ANALYZE,
    /* The information is one Windows ARM64 .xdata record, whose function length equals
     * code_size. */
    JITUNWIND_ARM64_XDATA,
    /* The information is one Windows x64 UNWIND_INFO, followed by any that it chains to. */
    JITUNWIND_X64_UNWIND_INFO,
    /* The information is a series of DWARF CIEs and FDEs. Code that no FDE covers is analysed. */
    JITUNWIND_EH_FRAME,
    /* There is no unwind information, but the code keeps frame pointers: at each call, the frame
     * pointer points to its saved value, and the return address lies above that. The code is still
     * analysed, so that prologues, epilogues and functions with no frame are unwound exactly. */
    JITUNWIND_FRAME_POINTERS,
};

enum jitunwind_code_flags {
    /* The code is the root of a stack, such as the stub that a coroutine's first function returns
     * to. A walk that reaches it is complete. An address in it need not follow a call. */
    JITUNWIND_CODE_ROOT = 1 << 0,
    /* The caller vouches that a method's code can be read now, or that a table's entries are in
     * order. That makes registering quicker: the library reads the code without a system call, and
     * checks only the ends of the table. */
    JITUNWIND_CODE_TRUSTED = 1 << 2,
};

/* A flag for ARM64 code in the JITUNWIND_ANALYZE format that keeps its frames on a second stack, as
 * Erlang's does. The register, from 19 to 28, points to that stack, which grows downwards and is
 * not part of the thread's stack. A function that uses it must begin by pushing the link register
 * there. */
#define JITUNWIND_CODE_STACK_REGISTER(number) ((uint32_t)(number) << 8)

/* Describes one range of code that is entered at its first byte. Register each funclet and fragment
 * of a method separately, and give them the same cookie. */
struct jitunwind_method {
    size_t struct_size;
    const void *code;
    size_t code_size; /* must be under 4 GiB, and the code must end below 2^48 */
    enum jitunwind_format format;
    const void *info; /* the unwind information, which the library copies */
    size_t info_size;
    /* The address that pc-relative values in info assume it has, or 0 to use info itself. */
    uint64_t info_address;
    uint64_t base;    /* the base address of any RVAs in info */
    const char *name; /* optional; the library copies it */
    uint64_t cookie;  /* any value; it is reported with each frame of this method */
    uint32_t flags;   /* enum jitunwind_code_flags, and JITUNWIND_CODE_STACK_REGISTER */
};

/* Describes many functions by a sorted table of RUNTIME_FUNCTION entries, as in a PE image. An
 * entry is {begin, unwind data} on ARM64 and {begin, end, unwind data} on x64, and every field is a
 * 32-bit RVA. Code between the entries is analysed. With JITUNWIND_ANALYZE or
 * JITUNWIND_FRAME_POINTERS there must be no entries. */
struct jitunwind_table {
    size_t struct_size;
    const void *code;
    size_t code_size;
    enum jitunwind_format format;
    /* The library does not copy the entries or their unwind data. Both must stay valid until
     * jitunwind_unregister returns. */
    const void *entries;
    size_t entry_count;
    uint64_t base;    /* the base address of the RVAs */
    const char *name; /* optional; the library copies it */
    uint64_t cookie;
    uint32_t flags; /* enum jitunwind_code_flags */
};

/* Registers a range of code and its unwind information, so that walks can pass through it. The call
 * never waits for a walk. Not signal-safe.
 *
 * Returns 0, or one of these errors:
 *   -EBADMSG  The information is malformed, or does not describe the code.
 *   -EEXIST   The range overlaps one that is already registered.
 *   -ENOTSUP  The format belongs to another architecture.
 *   -EINVAL   A pointer is null, the range is empty or impossible, or a format or flag is unknown.
 *   -ENOMEM   There is not enough memory. */
JITUNWIND_API int jitunwind_register(const struct jitunwind_method *method);

/* Registers a range of code that holds many functions, which a table describes. The call never
 * waits for a walk. Returns 0, or one of the errors of jitunwind_register. Not signal-safe. */
JITUNWIND_API int jitunwind_register_table(const struct jitunwind_table *table);

/* Removes the method or table that starts at code. The code may be unmapped or reused as soon as
 * the call returns. For a table, the call waits for any other call that is reading that table at
 * the moment, and for nothing else. Returns 0, or -ENOENT if no registration starts there. Not
 * signal-safe. */
JITUNWIND_API int jitunwind_unregister(const void *code);

/* Describes the registration that jitunwind_lookup found. */
struct jitunwind_code {
    size_t struct_size;
    uint64_t start; /* start and size give the registered range */
    uint64_t size;
    uint64_t cookie;
    size_t name_length; /* the length of the whole name, even if less was copied */
    /* In a table, these two give the range of the entry that holds the address, or are 0 between
     * entries. For a method, they equal start and size. */
    uint64_t function;
    uint64_t function_size;
};

/* Finds the registration that holds an address. Subtract one from a return address first. The call
 * fills in code, and copies as much of the name as fits in name_size bytes, with a terminating
 * null. Either of code and name may be NULL.
 *
 * Returns 0, -ENOENT if the address is not in registered code, -EINVAL if code's struct_size is too
 * small, or -EAGAIN if too many other calls are in progress. Signal-safe. */
JITUNWIND_API int jitunwind_lookup(const void *address, struct jitunwind_code *code, char *name,
                                   size_t name_size);

/* Finds the start of the function, funclet or fragment that holds an address, in registered or
 * native code. This is the value that jitunwind_walk reports as a frame's function. Subtract one
 * from a return address first.
 *
 * Returns 0, -ENOENT if no unwind information covers the address, -EINVAL if start is NULL, or
 * -EAGAIN if too many other calls are in progress. Signal-safe. */
JITUNWIND_API int jitunwind_find_function(const void *address, uint64_t *start);

/* Finds the name of the function that holds an address, in registered or native code. Subtract one
 * from a return address first. A registered method has the name that it was registered with. A
 * native function has its symbol, which is not demangled. The first call for each ELF object reads
 * the symbol table from its file, so that static functions are named too, and keeps it in memory.
 *
 * The call copies as much of the name as fits in name_size bytes, with a terminating null. Unless
 * start is NULL, it stores the address that the name stands for.
 *
 * Returns the length of the whole name, -ENOENT if there is none, -EINVAL if name is NULL and
 * name_size is not 0, or -EAGAIN if too many other calls are in progress. Not signal-safe. */
JITUNWIND_API int jitunwind_find_name(const void *address, char *name, size_t name_size,
                                      uint64_t *start);

/* ---- Registering code from a JIT's files ---- */

enum jitunwind_file_format {
    /* This is perf's jit-PID.dump. Code that has no unwinding record in it is analysed. */
    JITUNWIND_FILE_JITDUMP = 1,
    /* This is perf's perf-PID.map. It has no unwind information, so all of its code is analysed. */
    JITUNWIND_FILE_PERF_MAP,
};

/* A handle for a file that describes this process's code. It remembers how much of the file has
 * been read, and keeps no file descriptor open between calls. Two calls must not use one handle at
 * the same time. */
struct jitunwind_file;

/* Creates a handle for the file at path, and stores it in *file. Nothing is read yet, so the file
 * need not exist. Returns 0, -EINVAL for a bad argument, or -ENOMEM. Not signal-safe. */
JITUNWIND_API int jitunwind_file_open(enum jitunwind_file_format format, const char *path,
                                      struct jitunwind_file **file);

/* Registers the methods that have been added to the file since the last call. They replace any of
 * the file's earlier methods at the same addresses. An incomplete last record is left for a later
 * call, a malformed record is skipped, and a file that has been rewritten is read again from its
 * start. Not signal-safe.
 *
 * Returns the number of methods that it registered, or one of these errors:
 *   -EBADMSG  A jitdump is for another architecture, or a record has an impossible size.
 *   -EPERM    The file is not a regular file, or is owned by neither this user nor root.
 *   -ENOMEM   There is not enough memory.
 * It may also return an error of open or read, such as -ENOENT. Methods that were registered before
 * an error stay registered, and a later call tries again from that point. */
JITUNWIND_API int jitunwind_file_read(struct jitunwind_file *file);

/* Receives a negative errno value from jitunwind_file_read, on the thread that follows a file. */
typedef void jitunwind_error_handler(void *argument, int error);

/* Starts a thread that keeps calling jitunwind_file_read: every 5 ms while the file grows, and
 * otherwise up to 100 ms apart. The thread blocks all signals. It passes each new error other than
 * -ENOENT to on_error, which may be NULL. The program may still call jitunwind_file_read to catch
 * up at once, for example before it names its samples. The child of a fork does not have the
 * thread; there, reading this handle returns -ECHILD, and closing it does nothing.
 *
 * Returns 0, -EINVAL if file is NULL, -EBUSY if it is already being followed, or an error of
 * pthread_create. Not signal-safe. */
JITUNWIND_API int jitunwind_file_follow(struct jitunwind_file *file,
                                        jitunwind_error_handler *on_error, void *argument);

/* Stops following the file, unregisters its methods and frees the handle. file may be NULL. Not
 * signal-safe. */
JITUNWIND_API void jitunwind_file_close(struct jitunwind_file *file);

/* ---- Walking ---- */

/* jitunwind_backtrace, jitunwind_walk and jitunwind_capture make the same walk and find the same
 * frames. All three are signal-safe, whatever values the registers hold.
 *
 * The work of a walk is bounded. A frame whose rule is cached takes a few nanoseconds, and only the
 * caller's limit bounds the number of those. For all other work a walk has a budget of 6,000 units.
 * Analysing one instruction costs one unit, deriving a rule from unwind information costs about 15,
 * and a read through the kernel costs 48. The budget amounts to about a third of a millisecond, or
 * 300 new frames. When too little is left for analysis, the walk follows frame pointers as far as
 * it can, and then ends with JITUNWIND_END_OVER_BUDGET. The rules found so far stay cached, so
 * later walks get further. One rule may use at most 5,000 units. After that the walk takes the best
 * rule found, if there is one. */

/* Walks the stack and stores up to max addresses in pcs: the interrupted PC first, then the return
 * addresses. ucontext is the third argument of a signal handler, or NULL to start at the caller of
 * this function. Returns the number of addresses stored. Signal-safe. */
JITUNWIND_API int jitunwind_backtrace(const void *ucontext, void **pcs, int max);

/* Says where a rule came from. */
enum jitunwind_source {
    JITUNWIND_SOURCE_NONE,
    JITUNWIND_SOURCE_ARM64_XDATA,
    JITUNWIND_SOURCE_X64_UNWIND_INFO,
    JITUNWIND_SOURCE_EH_FRAME,
    JITUNWIND_SOURCE_ANALYSIS,
    JITUNWIND_SOURCE_SIGNAL_FRAME,
    /* The code proved no rule, so the frame pointer was followed. The step is a guess. */
    JITUNWIND_SOURCE_FRAME_POINTER,
};

enum jitunwind_frame_flags {
    /* The pc is an interrupted instruction. Without this flag, it is a return address. */
    JITUNWIND_FRAME_EXACT_PC = 1 << 0,
    /* The step to this frame was a guess. It passed the walk's checks, but nothing proves it. */
    JITUNWIND_FRAME_GUESSED = 1 << 1,
    /* The repair hook supplied pc. */
    JITUNWIND_FRAME_REPAIRED = 1 << 2,
    /* The pc is in registered code, so cookie is set. */
    JITUNWIND_FRAME_REGISTERED = 1 << 3,
};

struct jitunwind_frame {
    size_t struct_size; /* set by the library */
    uint64_t pc;
    uint64_t sp;
    uint64_t function; /* the start of the function, funclet or fragment, or 0 if unknown */
    uint64_t cookie;
    enum jitunwind_source source; /* where the rule at pc came from */
    uint32_t flags;
};

/* Says why a walk ended. Later versions may add reasons. */
enum jitunwind_end {
    /* The walk reached the entry of the thread or fiber. */
    JITUNWIND_END_COMPLETE,
    /* The walk reached its limit of frames, or on_frame asked it to stop. */
    JITUNWIND_END_TRUNCATED,
    /* No rule says where the last frame's caller is. */
    JITUNWIND_END_NO_RULE,
    /* The next return address does not follow a call instruction. */
    JITUNWIND_END_BAD_RETURN,
    /* The stack is unreadable, or the next frame does not lie above the last. */
    JITUNWIND_END_BAD_STACK,
    /* The rule needs a register whose value is not known. */
    JITUNWIND_END_UNKNOWN_REGISTER,
    /* Too many other walks were deriving rules at the same time. */
    JITUNWIND_END_BUSY,
    /* The walk has spent its budget of work. */
    JITUNWIND_END_OVER_BUDGET,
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
    uint64_t known; /* a mask of the valid values, which must include the stack pointer */
    uint64_t value[JITUNWIND_REGISTER_COUNT];
};

enum jitunwind_walk_flags {
    /* The first pc is a return address, and not an interrupted instruction. */
    JITUNWIND_WALK_FROM_RETURN = 1 << 0,
    /* If a rule needs a frame pointer whose value is not known, the walk guesses it from the
     * function's code. The guess is not cached, so every such walk pays for an analysis. */
    JITUNWIND_WALK_GUESS_FP = 1 << 1,
};

struct jitunwind_walk_options {
    size_t struct_size;
    /* These say where to start. Set at most one. With neither, the walk starts at the caller. */
    const void *ucontext;
    const struct jitunwind_registers *registers;
    /* This optional function reads one word of the stack, so that the stack may be a copy. It
     * returns 0 on success. Code is always read from this process. */
    int (*read)(void *argument, uint64_t address, uint64_t *value);
    /* This is called for each frame, innermost first. It returns 0 to continue the walk. */
    int (*on_frame)(void *argument, const struct jitunwind_frame *frame);
    void *argument;
    uint32_t max_frames; /* 0 means 65,536 */
    uint32_t flags;
};

/* Walks the stack and passes a full description of each frame to options->on_frame. The callbacks
 * run on the caller's stack, with the caller's signal mask. Returns an enum jitunwind_end, or
 * -EINVAL if the options are invalid. Signal-safe, provided that the callbacks are. */
JITUNWIND_API int jitunwind_walk(const struct jitunwind_walk_options *options);

/* Holds the arrays that jitunwind_capture fills. */
struct jitunwind_stack {
    size_t struct_size;
    uint64_t *pcs;  /* receives the interrupted PC, then the return addresses */
    uint8_t *flags; /* optional; receives each frame's enum jitunwind_frame_flags */
    /* The length of both arrays, at least 1. The library may write to elements beyond depth. */
    uint32_t capacity;
    uint32_t depth; /* the number of frames, set by the library */
};

/* Walks the stack into arrays, and is the call that a sampling profiler should use. It is as fast
 * as jitunwind_backtrace, and also says how certain each frame is and why the walk ended. To learn
 * which method an address belongs to, call jitunwind_lookup later. options must not set on_frame,
 * and may be NULL to start at the caller.
 *
 * Returns an enum jitunwind_end, or -EINVAL if an argument is invalid. Signal-safe. */
JITUNWIND_API int jitunwind_capture(const struct jitunwind_walk_options *options,
                                    struct jitunwind_stack *stack);

/* Keeps the library whose code holds an address loaded permanently, as RTLD_NODELETE does. Without
 * this, every walk through a library that came from dlopen checks that it is still the same
 * library. Returns 0, or -ENOENT if no such library is found. Not signal-safe. */
JITUNWIND_API int jitunwind_pin_library(const void *address);

/* Returns a short static name for the reason that a walk ended, such as "no rule". Signal-safe. */
JITUNWIND_API const char *jitunwind_end_name(enum jitunwind_end end);

/* Returns a short static name for the source of a rule, such as "analysis". Signal-safe. */
JITUNWIND_API const char *jitunwind_source_name(enum jitunwind_source source);

/* ---- Repairing return addresses ---- */

/* Describes a return address that a walk offers to the repair hook. */
struct jitunwind_return {
    size_t struct_size;    /* set by the library */
    uint64_t slot;         /* the address that value was read from, or 0 if it was in a register */
    uint64_t callee_pc;    /* the pc of the frame that would return to value */
    uint64_t value;        /* the return address; the hook may change it */
    uint64_t sp;           /* the stack pointer after the return; the hook may change it */
    uint32_t follows_call; /* non-zero if value follows a call, and so may be genuine */
};

/* A repair hook returns non-zero if it has repaired the address. If it returns non-zero and changes
 * nothing, the walk accepts the address as it is, even if it follows no call. The hook runs inside
 * walks, so it must be signal-safe. */
typedef int jitunwind_repair_hook(void *argument, struct jitunwind_return *address);

/* Installs a hook that repairs return addresses. Some runtimes replace a return address on the
 * stack with the address of a trampoline, which is called hijacking. Every kind of walk, including
 * libunwind's, offers the hook each return address that follows no call or that lies at the
 * boundary of a native function. Passing NULL removes the hook, but does not wait for calls of it
 * that are in progress.
 *
 * Returns 0, -EBUSY if a hook is already installed, or -ENOMEM. Not signal-safe. */
JITUNWIND_API int jitunwind_set_repair_hook(jitunwind_repair_hook *hook, void *argument);

/* ---- Rules ---- */

enum jitunwind_arch {
    JITUNWIND_ARCH_ARM64 = 1,
    JITUNWIND_ARCH_X64,
};

enum jitunwind_rule_flags {
    /* The return address is in memory, and not in a register. */
    JITUNWIND_RULE_RETURN_SAVED = 1 << 0,
    /* The CFA is loaded from memory, as in a frame that realigns the stack. */
    JITUNWIND_RULE_INDIRECT = 1 << 1,
    /* This is a signal frame, so the caller was interrupted. INDIRECT is set too. */
    JITUNWIND_RULE_SIGNAL = 1 << 2,
    /* There is no caller, and the rule's other fields have no meaning. */
    JITUNWIND_RULE_OUTERMOST = 1 << 3,
    /* The rule is a guess, which the code does not prove. */
    JITUNWIND_RULE_GUESSED = 1 << 4,
    /* The rule was guessed from a jump. A stub may have pushed arguments before that jump. */
    JITUNWIND_RULE_TAIL_JUMP = 1 << 5,
    /* The code is a helper that builds its caller's frame. That frame
     * is not complete yet, so the caller must be unwound with the
     * rule at its own first instruction. */
    JITUNWIND_RULE_BUILDS_FRAME = 1 << 6,
    /* The rule uses the last four fields of struct jitunwind_rule. */
    JITUNWIND_RULE_EXTENDED = 1 << 7,
};

/* A rule says where the caller's registers are, at one instruction:
 *   base = the value of cfa_register
 *   cfa  = INDIRECT ? *(base + cfa_offset) : base + cfa_offset        the caller's stack pointer
 *   pc   = RETURN_SAVED ? *((SIGNAL ? base : cfa) + return_offset) : the value of return_register
 *   r    = *((INDIRECT ? base : cfa) + offsets[r])                    for each r in saved
 * The registers in lost cannot be recovered. Callee-saved registers that are neither saved nor lost
 * are unchanged. On ARM64, pc may carry a pointer authentication code. */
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
    /* These three do the same for ARM64's callee-saved vector registers. Bit 0 and index 0 stand
     * for d8. */
    uint32_t saved_vectors;
    uint32_t lost_vectors;
    int32_t vector_offsets[JITUNWIND_VECTOR_COUNT];
    /* With JITUNWIND_RULE_EXTENDED, these fields change the formulas above. They are needed for
     * hand-written assembly, shadow call stacks and context switches. Each of the last three is a
     * register number, or JITUNWIND_NO_REGISTER. */
    int32_t cfa_addend;     /* is added to the CFA, after any load */
    uint8_t index_register; /* eight times this register's value is added to base */
    uint8_t return_base;    /* replaces the CFA as the base of return_offset */
    uint8_t slots_base;     /* replaces the CFA as the base of offsets */
};

enum jitunwind_query_flags {
    /* The caller understands JITUNWIND_RULE_EXTENDED, so such a rule may be returned. */
    JITUNWIND_QUERY_EXTENDED = 1 << 8,
};

struct jitunwind_rule_query {
    size_t struct_size;
    enum jitunwind_arch arch; /* may be either architecture, on any host */
    /* Its code field points to the bytes of the code. The method is not registered. */
    const struct jitunwind_method *method;
    /* The address that the code would have when it runs, or 0 to use method->code. */
    uint64_t code_address;
    size_t offset; /* the instruction's offset from the start of the code */
    /* May hold any enum jitunwind_query_flags, and JITUNWIND_WALK_FROM_RETURN if offset is that of
     * a return address. */
    uint32_t flags;
};

/* Finds the rule at one instruction of a method that need not be registered, and need not be for
 * this machine. The call reads only the method's code and its unwind information.
 *
 * Returns 0, -ENODATA if no rule can be found there, -EAGAIN if too many other calls are in
 * progress, or one of the errors of jitunwind_register. Signal-safe. */
JITUNWIND_API int jitunwind_rule_at(const struct jitunwind_rule_query *query,
                                    struct jitunwind_rule *rule);

/* ---- Checking unwind information ---- */

enum jitunwind_verdict {
    /* No instruction starts at this byte, or the instruction is padding. */
    JITUNWIND_NO_INSTRUCTION,
    JITUNWIND_RULE_HOLDS,
    /* The information has no rule here that the library can express. */
    JITUNWIND_RULE_MISSING,
    /* The code does not show whether the rule holds. */
    JITUNWIND_RULE_UNCHECKED,
    /* The remaining verdicts are conflicts: the rule is false on some path through the code. */
    JITUNWIND_CONFLICT_CFA,
    JITUNWIND_CONFLICT_RETURN,
    /* A register is not in the stack slot that the rule names. */
    JITUNWIND_CONFLICT_SLOT,
    /* The rule says that a register is unchanged, but the code has saved and overwritten it. */
    JITUNWIND_CONFLICT_REGISTER,
    /* A vector register is not in the slot that the rule names. Number 0 stands for d8. */
    JITUNWIND_CONFLICT_VECTOR,
};

struct jitunwind_finding {
    uint8_t verdict;
    uint8_t number; /* the register's number, for the last three verdicts */
};

/* Checks a method's unwind information against its code. At every instruction, it compares the rule
 * with what the code has done on the way there. findings must have one element for each byte of the
 * code. The query's offset is ignored.
 *
 * Returns 0, or one of the errors of jitunwind_rule_at. Not signal-safe. */
JITUNWIND_API int jitunwind_check(const struct jitunwind_rule_query *query,
                                  struct jitunwind_finding *findings);

/* ---- Statistics ---- */

struct jitunwind_stats {
    size_t struct_size;
    uint64_t methods; /* methods and tables count what is registered now */
    uint64_t tables;
    uint64_t record_bytes;    /* their memory, including records that wait to be freed */
    uint64_t cache_misses;    /* all the rules that have been derived */
    uint64_t uncached_rules;  /* of those, the rules that could not be cached */
    uint64_t analysed_rules;  /* of those, the rules that came from analysis */
    uint64_t corrected_rules; /* of those, the rules where the code proved its CFI wrong */
    uint64_t busy_walks;
    uint64_t over_budget_walks;
    /* The next four count misses by cause. With uncached_rules, they add up to cache_misses. */
    /* The address was new, or was new since code was last registered or removed there. */
    uint64_t new_misses;
    /* The address's set in the cache was full, so its rule may have been evicted. */
    uint64_t crowded_misses;
    /* Unregistered code had changed since its rule was cached. */
    uint64_t changed_misses;
    /* A rule was cached, but without all the detail that this walk needed. */
    uint64_t detail_misses;
    /* This counts the misses, of any cause, that were at an interrupted PC. */
    uint64_t interrupted_misses;
};

/* Fills in the library's counters. Returns 0, or -EINVAL if stats is NULL or its struct_size is too
 * small. Signal-safe. */
JITUNWIND_API int jitunwind_get_stats(struct jitunwind_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
