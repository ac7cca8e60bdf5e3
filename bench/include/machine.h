/* Gives the benchmark and the tests one way to read a signal context's registers on both
 * architectures. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

#ifdef __aarch64__

#define CONTEXT_PC(context) ((context)->uc_mcontext.pc)
#define CONTEXT_SP(context) ((context)->uc_mcontext.sp)
#define CONTEXT_FP(context) ((context)->uc_mcontext.regs[29])

enum { DWARF_REGISTERS = 32, DWARF_RETURN_COLUMN = 30 };

static inline uintptr_t dwarf_register(const ucontext_t *context, int number)
{
    return number == DWARF_REGISTERS - 1 ? CONTEXT_SP(context) : context->uc_mcontext.regs[number];
}

static inline uintptr_t strip_signature(uintptr_t address)
{
    register uintptr_t lr __asm__("x30") = address;
    __asm__("hint #7" : "+r"(lr)); /* xpaclri */
    return lr;
}

#else

#define CONTEXT_PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define CONTEXT_SP(context) ((context)->uc_mcontext.gregs[REG_RSP])
#define CONTEXT_FP(context) ((context)->uc_mcontext.gregs[REG_RBP])

enum { DWARF_REGISTERS = 16, DWARF_RETURN_COLUMN = 16 };

static inline uintptr_t dwarf_register(const ucontext_t *context, int number)
{
    static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    return (uintptr_t)context->uc_mcontext.gregs[order[number]];
}

static inline uintptr_t strip_signature(uintptr_t address)
{
    return address;
}

#endif
