/* What the shadow stack needs to know about instructions. None of it is unwind information. */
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

static inline const ucontext_t *interrupted_context(const ucontext_t *at_handler_entry)
{
    return (const ucontext_t *)(CONTEXT_SP(at_handler_entry) + sizeof(siginfo_t));
}

/* Any trap makes a store-exclusive fail, so a stepped loop would never end. A compare-and-swap
 * stands in for it. Returns whether it moved the context on. */
static inline bool finish_exclusive(struct moment before, ucontext_t *context)
{
    static uint64_t loaded;
    __typeof__(*context->uc_mcontext.regs) *x = context->uc_mcontext.regs;
    uint32_t previous = *(const uint32_t *)before.pc;
    uint32_t word = *(const uint32_t *)CONTEXT_PC(context);
    if ((previous & 0x3fe00000) == 0x08400000) /* ldxr, ldaxr */
        loaded = previous % 32 == 31 ? 0 : x[previous % 32];
    if ((word & 0x3fe00000) != 0x08000000) /* stxr, stlxr */
        return false;
    void *address = (void *)x[word >> 5 & 31];
    uint64_t value = word % 32 == 31 ? 0 : x[word % 32];
#define SWAP(type) __sync_bool_compare_and_swap((type *)address, (type)loaded, (type)value)
    unsigned size = word >> 30;
    bool swapped = size == 3   ? SWAP(uint64_t)
                   : size == 2 ? SWAP(uint32_t)
                   : size == 1 ? SWAP(uint16_t)
                               : SWAP(uint8_t);
    x[word >> 16 & 31] = !swapped;
    CONTEXT_PC(context) += 4;
    return true;
}

static inline void clear_trap_flag(ucontext_t *context)
{
    (void)context;
}

#else

enum { CALL_PUSH = 8, LONGEST_INSTRUCTION = 15 };

/* Only for the call through a register that starts a thread. */
static inline bool follows_call(uintptr_t address)
{
    const uint8_t *end = (const uint8_t *)address;
    return end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0;
}

static inline uintptr_t return_address_at_entry(const ucontext_t *context)
{
    return *(const uintptr_t *)CONTEXT_SP(context);
}

/* It pushed the address of the next instruction, and went somewhere else. */
static inline bool was_call(struct moment before, const ucontext_t *after)
{
    return (uintptr_t)CONTEXT_SP(after) == before.sp - CALL_PUSH &&
           return_address_at_entry(after) - before.pc - 1 < LONGEST_INSTRUCTION &&
           return_address_at_entry(after) != (uintptr_t)CONTEXT_PC(after);
}

static inline const ucontext_t *interrupted_context(const ucontext_t *at_handler_entry)
{
    return (const ucontext_t *)(CONTEXT_SP(at_handler_entry) + CALL_PUSH);
}

static inline bool finish_exclusive(struct moment before, ucontext_t *context)
{
    (void)before;
    (void)context;
    return false;
}

/* Code that saves and restores its flags would keep the one that stepping had set. */
static inline void clear_trap_flag(ucontext_t *context)
{
    const greg_t trap_flag = 0x100;
    context->uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
}

#endif

static inline struct moment moment_of(const ucontext_t *context)
{
    return (struct moment){(uintptr_t)CONTEXT_PC(context), (uintptr_t)CONTEXT_SP(context)};
}
