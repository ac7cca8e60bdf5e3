/* What the stepper and the shadow stack need to know about each architecture's instructions and
 * signal frames. None of it uses unwind data. */
#pragma once

#include "machine.h"

#include <signal.h>
#include <stdbool.h>

struct moment {
    uintptr_t pc;
    uintptr_t sp;
};

#ifdef __aarch64__

enum { CALL_PUSH = 0, LONGEST_INSTRUCTION = 4 };

static inline bool follows_call(uintptr_t address)
{
    uint32_t word = ((const uint32_t *)address)[-1];
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000; /* bl, blr */
}

static inline uintptr_t return_address_at_entry(const ucontext_t *context)
{
    return context->uc_mcontext.regs[30];
}

static inline bool was_call(struct moment before, const ucontext_t *after)
{
    (void)after;
    return follows_call(before.pc + 4);
}

/* Whether the instruction is a return, or a jump through x16 or x17, which a context switch may use
 * in place of a return. */
static inline bool may_switch_stacks(uintptr_t address)
{
    uint32_t word = *(const uint32_t *)address;
    return (word & 0xfffff000) == 0xd65f0000 || (word & 0xffffffdf) == 0xd61f0200;
}

static inline uintptr_t first_argument(const ucontext_t *context)
{
    return context->uc_mcontext.regs[0];
}

static inline ucontext_t *context_at_sigreturn(const ucontext_t *context)
{
    return (ucontext_t *)(CONTEXT_SP(context) + sizeof(siginfo_t));
}

static inline ucontext_t *interrupted_context(const ucontext_t *at_handler_entry)
{
    return context_at_sigreturn(at_handler_entry);
}

#else

enum { CALL_PUSH = 8, LONGEST_INSTRUCTION = 15 };

/* This recognises only a call through a register, which is how the C library starts a thread. */
static inline bool follows_call(uintptr_t address)
{
    const uint8_t *end = (const uint8_t *)address;
    return end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0;
}

static inline uintptr_t return_address_at_entry(const ucontext_t *context)
{
    return *(const uintptr_t *)CONTEXT_SP(context);
}

/* An instruction was a call if it pushed the address of the next instruction and went somewhere
 * else. */
static inline bool was_call(struct moment before, const ucontext_t *after)
{
    return (uintptr_t)CONTEXT_SP(after) == before.sp - CALL_PUSH &&
           return_address_at_entry(after) - before.pc - 1 < LONGEST_INSTRUCTION &&
           return_address_at_entry(after) != (uintptr_t)CONTEXT_PC(after);
}

/* Whether the instruction is a return, with or without popping arguments. */
static inline bool may_switch_stacks(uintptr_t address)
{
    return (*(const uint8_t *)address & 0xfe) == 0xc2;
}

static inline uintptr_t first_argument(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RDI];
}

static inline ucontext_t *context_at_sigreturn(const ucontext_t *context)
{
    return (ucontext_t *)CONTEXT_SP(context);
}

static inline ucontext_t *interrupted_context(const ucontext_t *at_handler_entry)
{
    return (ucontext_t *)(CONTEXT_SP(at_handler_entry) + CALL_PUSH);
}

#endif

static inline struct moment moment_of(const ucontext_t *context)
{
    return (struct moment){(uintptr_t)CONTEXT_PC(context), (uintptr_t)CONTEXT_SP(context)};
}

static inline void set_pc(ucontext_t *context, uintptr_t pc)
{
    CONTEXT_PC(context) = (__typeof__(CONTEXT_PC(context)))pc;
}
