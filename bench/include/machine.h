/* What the benchmark and the tests need to know about the machine that they run on. */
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

static inline uintptr_t strip_signature(uintptr_t address)
{
    return address;
}

#endif
