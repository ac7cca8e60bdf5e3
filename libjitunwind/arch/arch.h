/* Describes the registers and calling convention of each instruction set. Both descriptions exist
 * on every host, so the rules of either can be derived and tested anywhere. Register numbers are
 * those of the System V x86-64 psABI and of Arm's DWARF supplement (AADWARF64). */
#pragma once

#include <jitunwind.h>
#include <stdbool.h>

enum {
    WORD_SIZE = 8,
    RECORD_SIZE = 2 * WORD_SIZE, /* a frame record: the saved FP, and the return address above it */
    STACK_ALIGNMENT = 16,
    REGISTER_COUNT = JITUNWIND_REGISTER_COUNT,
    NO_REGISTER = JITUNWIND_NO_REGISTER,
};

enum x64_register {
    X64_RAX,
    X64_RDX,
    X64_RCX,
    X64_RBX,
    X64_RSI,
    X64_RDI,
    X64_RBP,
    X64_RSP,
    X64_R8,
    X64_R9,
    X64_R10,
    X64_R11,
    X64_R12,
    X64_R13,
    X64_R14,
    X64_R15,
    X64_RETURN_COLUMN,
    /* A pseudo-register in which analysis holds an instruction's memory operand. */
    X64_OPERAND = X64_RETURN_COLUMN,
};

enum arm64_register {
    ARM64_X8 = 8,
    ARM64_X16 = 16,
    ARM64_X17 = 17,
    ARM64_X18 = 18, /* points to the shadow call stack, where there is one */
    ARM64_X19 = 19,
    ARM64_FP = JITUNWIND_ARM64_FP,
    ARM64_LR = JITUNWIND_ARM64_LR,
    ARM64_SP = JITUNWIND_ARM64_SP,
};

#define BIT(index) (UINT32_C(1) << (index))
#define ARM64_CALLEE_SAVED (BIT(ARM64_LR) - BIT(ARM64_X19))
#define X64_CALLEE_SAVED                                                                           \
    (BIT(X64_RBX) | BIT(X64_RBP) | BIT(X64_R12) | BIT(X64_R13) | BIT(X64_R14) | BIT(X64_R15))

struct arch {
    enum jitunwind_arch id;
    enum jitunwind_format native_format;
    uint8_t sp;
    uint8_t fp;
    uint8_t lr;           /* the link register, or NO_REGISTER if calls push the return address */
    uint8_t call_push;    /* the number of bytes that a call pushes */
    uint8_t fixed_length; /* the length of every instruction, or 0 if it varies */
    uint8_t syscall_register; /* holds a system call's number */
    int32_t exit_syscall;     /* the number of the system call that ends a thread */
    uint32_t callee_saved;
    /* The code may store SP outside the stack and reload it. It is set for a second stack. */
    bool spills_sp;
    bool red_zone; /* signal handlers leave the words just below SP intact */
};

extern const struct arch arch_arm64;
extern const struct arch arch_x64;

static inline unsigned lowest_bit(uint32_t mask)
{
    return (unsigned)__builtin_ctz(mask);
}
