/* The registers and calling conventions of the two instruction sets. */
#include "arch/arch.h"

const struct arch arch_arm64 = {
    .id = JITUNWIND_ARCH_ARM64,
    .native_format = JITUNWIND_ARM64_XDATA,
    .sp = ARM64_SP,
    .fp = ARM64_FP,
    .lr = ARM64_LR,
    .fixed_length = sizeof(uint32_t),
    .syscall_register = ARM64_X8,
    .exit_syscall = 93,
    .callee_saved = ARM64_CALLEE_SAVED,
};

const struct arch arch_x64 = {
    .id = JITUNWIND_ARCH_X64,
    .native_format = JITUNWIND_X64_UNWIND_INFO,
    .sp = X64_RSP,
    .fp = X64_RBP,
    .lr = NO_REGISTER,
    .call_push = WORD_SIZE,
    .syscall_register = X64_RAX,
    .exit_syscall = 60,
    .callee_saved = X64_CALLEE_SAVED,
    .red_zone = true,
};
