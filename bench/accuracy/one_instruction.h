/* Runs one instruction of an interrupted program, and arranges for a SIGTRAP after it. */
#pragma once

#include "instructions.h"

#ifdef __aarch64__
enum { TRAP_ADVANCE = 0 }; /* how far past a breakpoint the PC is in its handler */
#else
enum { TRAP_ADVANCE = 1 };
#endif

struct system_call {
    long number;
    uintptr_t arguments[3];
};

bool instruction_is_system_call(const ucontext_t *context, struct system_call *call);
void instruction_skip_system_call(ucontext_t *context, long result);

/* Returns true if it has emulated the instruction. Otherwise it has changed the context so that the
 * instruction runs, and then traps, when the signal handler returns. */
bool instruction_run(ucontext_t *context);
/* Undoes instruction_run's changes to a context, whether or not the instruction has run since. */
void instruction_put_back(ucontext_t *context);
