/* The functions that read one instruction set's machine code. Besides the decoders, these match
 * short byte patterns directly, for code that is searched backwards or is known by its bytes. */
#pragma once

#include "analysis/instruction.h"
#include "host.h"
#include "os/reader.h"

enum call_kind { CALL_NONE, CALL_DIRECT, CALL_INDIRECT };
enum { CALL_LOOKBACK = 8 };

struct frame_summary;

struct patterns {
    bool (*quick_decode)(const uint8_t *bytes, size_t size, struct instruction *instruction);
    /* Optional. How many bytes from here, up to size, surely leave SP, FP, LR and the flow alone.
     */
    size_t (*skip_plain)(const uint8_t *bytes, size_t size);
    /* Optional. Recognises code that runs straight into the usual epilogue, and gives its frame. */
    bool (*read_usual_exit)(const uint8_t *bytes, size_t size, struct frame_summary *summary);
    void (*lower)(const struct cs_insn *decoded, struct instruction *instruction);
    /* The kind of call that ends at a pointer, which has CALL_REACH bytes before it. */
    enum call_kind (*call_ending_at)(const uint8_t *end);
    /* Whether an address is inside the stub that returns from a signal handler. */
    bool (*is_sigreturn)(struct reader *code, uint64_t address, bool exact);
    /* Whether a return address is the one at the root of every goroutine's stack. It lies in
     * runtime.goexit, between an instruction that does nothing and a call. */
    bool (*is_goroutine_root)(struct reader *code, uint64_t address);
    /* Whether an address is in the stub that glibc's makecontext has a fiber return to. */
    bool (*is_fiber_root)(struct reader *code, uint64_t address);
    /* Where instructions vary in length: whether the one before seems to restore a register. */
    bool (*follows_pop)(struct reader *code, uint64_t address);
    /* The nearest address in [floor, before) that may be part of a prologue or lead to one, or 0.
     */
    uint64_t (*previous_prologue)(struct reader *code, uint64_t before, uint64_t floor);
};

extern const struct patterns patterns_arm64, patterns_x64;

#define HOST_PATTERNS (HOST_HAS_LR ? &patterns_arm64 : &patterns_x64)

static inline const struct patterns *patterns_of(const struct arch *arch)
{
    return arch->id == JITUNWIND_ARCH_ARM64 ? &patterns_arm64 : &patterns_x64;
}
