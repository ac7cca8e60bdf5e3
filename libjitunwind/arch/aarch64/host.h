/* Constants and primitives of the host machine, for builds that run on ARM64. The build puts this
 * directory or x86_64/ on the include path. */
#pragma once

#include "arch/arch.h"

#include <signal.h>
#include <sys/auxv.h>
#include <ucontext.h>

#define HOST_ARCH (&arch_arm64)
#define HOST_CALLEE_SAVED ARM64_CALLEE_SAVED
#define HOST_ALL_REGISTERS UINT32_MAX

enum {
    HOST_SP = ARM64_SP,
    HOST_FP = ARM64_FP,
    HOST_LR = ARM64_LR,
    HOST_RETURN_COLUMN = ARM64_LR,
    HOST_HAS_LR = 1,
    HOST_SIGNS_ADDRESSES = 1,
    HOST_HAS_VECTORS = 1, /* some vector registers are callee-saved */
    HOST_REGISTER_COUNT = REGISTER_COUNT,
    HOST_CODE_ALIGNMENT = 4,
    HOST_RED_ZONE = 0,
    /* The offset of the ucontext_t from SP, in the sigreturn stub. */
    HOST_SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t),
    HOST_CONTEXT_PC = offsetof(ucontext_t, uc_mcontext.pc),
};

/* Returns a register's offset in a ucontext_t. SP follows x30 there, as it does in DWARF's
 * numbering. */
static inline size_t host_context_offset(unsigned number)
{
    return offsetof(ucontext_t, uc_mcontext.regs) + (size_t)number * WORD_SIZE;
}

/* Returns the offset of d8 + index in a ucontext_t. The kernel's first record, fpsimd_context, has
 * a header of the size of one vector, followed by all 32 vectors. */
static inline size_t host_context_vector_offset(unsigned index)
{
    const size_t vector_size = 16;
    return offsetof(ucontext_t, uc_mcontext.__reserved) + (1 + 8 + (size_t)index) * vector_size;
}

/* Returns the SVE vector length in bytes, or 0 without SVE. */
static inline uint32_t host_vector_length(void)
{
    const unsigned long has_sve = 1UL << 22;
    if (!(getauxval(AT_HWCAP) & has_sve))
        return 0;
    register uint64_t x0 __asm__("x0");
    __asm__ volatile(".inst 0x04bf5020" : "=r"(x0)); /* rdvl x0, #1 */
    return (uint32_t)x0;
}

/* Returns the bits of a code address that hold no pointer authentication code, within the 48 bits
 * that the library supports. XPACLRI (hint #7) clears the others, and does nothing on cores without
 * pointer authentication. */
static inline uint64_t host_address_mask(void)
{
    register uint64_t lr __asm__("x30") = (UINT64_C(1) << 48) - 1;
    __asm__("hint #7" : "+r"(lr));
    return lr;
}

static inline uint64_t host_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* Makes a system call. It returns a negative errno value on failure, and does not touch errno. */
static inline long host_syscall(long number, const uint64_t arguments[6])
{
    register long x8 __asm__("x8") = number;
    register uint64_t x0 __asm__("x0") = arguments[0];
    register uint64_t x1 __asm__("x1") = arguments[1];
    register uint64_t x2 __asm__("x2") = arguments[2];
    register uint64_t x3 __asm__("x3") = arguments[3];
    register uint64_t x4 __asm__("x4") = arguments[4];
    register uint64_t x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return (long)x0;
}
