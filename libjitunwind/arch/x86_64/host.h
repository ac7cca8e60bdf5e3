/* Constants and primitives of the host machine, for builds that run on x86-64. The build puts this
 * directory or aarch64/ on the include path. */
#pragma once

#include "arch/arch.h"

#include <signal.h>
#include <ucontext.h>

#define HOST_ARCH (&arch_x64)
#define HOST_CALLEE_SAVED X64_CALLEE_SAVED
#define HOST_ALL_REGISTERS (BIT(X64_RETURN_COLUMN) - 1)

enum {
    HOST_SP = X64_RSP,
    HOST_FP = X64_RBP,
    HOST_LR = X64_RAX, /* unused */
    HOST_RETURN_COLUMN = X64_RETURN_COLUMN,
    HOST_HAS_LR = 0,
    HOST_SIGNS_ADDRESSES = 0,
    HOST_HAS_VECTORS = 0, /* no vector register is callee-saved */
    HOST_REGISTER_COUNT = X64_RETURN_COLUMN,
    HOST_CODE_ALIGNMENT = 1,
    HOST_RED_ZONE = 128,
    /* The offset of the ucontext_t from SP, in the sigreturn stub. */
    HOST_SIGNAL_CONTEXT_OFFSET = 0,
    HOST_CONTEXT_PC = offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
};

/* Returns a register's offset in a ucontext_t. */
static inline size_t host_context_offset(unsigned number)
{
    static const uint8_t index[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    return offsetof(ucontext_t, uc_mcontext.gregs) + (size_t)index[number] * WORD_SIZE;
}

static inline size_t host_context_vector_offset(unsigned index)
{
    return index; /* unused */
}

static inline uint32_t host_vector_length(void)
{
    return 0;
}

static inline uint64_t host_address_mask(void)
{
    return UINT64_MAX;
}

static inline uint64_t host_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Makes a system call. It returns a negative errno value on failure, and does not touch errno. */
static inline long host_syscall(long number, const uint64_t arguments[6])
{
    register uint64_t r10 __asm__("r10") = arguments[3];
    register uint64_t r8 __asm__("r8") = arguments[4];
    register uint64_t r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                       "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
