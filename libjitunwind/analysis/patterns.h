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
    /* Optional. Returns how many of the bytes certainly hold instructions that change neither SP,
     * FP, LR nor the flow of control. */
    size_t (*skip_plain)(const uint8_t *bytes, size_t size);
    /* Optional. Recognises code that runs straight into the usual epilogue, and describes the frame
     * that this epilogue pops. */
    bool (*read_usual_exit)(const uint8_t *bytes, size_t size, struct frame_summary *summary);
    void (*lower)(const struct cs_insn *decoded, struct instruction *instruction);
    /* Returns the kind of call that ends at a pointer. CALL_LOOKBACK bytes before the pointer must
     * be readable. */
    enum call_kind (*call_ending_at)(const uint8_t *end);
    /* Returns whether an address is in the stub that returns from a signal handler. */
    bool (*is_sigreturn)(struct reader *code, uint64_t address, bool exact);
    /* Returns whether a return address is the one at the root of every goroutine's stack. That one
     * lies in runtime.goexit, between a no-op and a call. */
    bool (*is_goroutine_root)(struct reader *code, uint64_t address);
    /* Returns whether an address is in the stub that a fiber from glibc's makecontext returns
     * to. */
    bool (*is_fiber_root)(struct reader *code, uint64_t address);
    /* Only where instructions vary in length. Returns whether the previous instruction seems to
     * restore a register. */
    bool (*follows_pop)(struct reader *code, uint64_t address);
    /* Returns the highest address in [floor, before) that may be part of a prologue or lead to one,
     * or 0. */
    uint64_t (*previous_prologue)(struct reader *code, uint64_t before, uint64_t floor);
};

extern const struct patterns patterns_arm64, patterns_x64;

#define HOST_PATTERNS (HOST_HAS_LR ? &patterns_arm64 : &patterns_x64)

static inline const struct patterns *patterns_of(const struct arch *arch)
{
    return arch->id == JITUNWIND_ARCH_ARM64 ? &patterns_arm64 : &patterns_x64;
}
