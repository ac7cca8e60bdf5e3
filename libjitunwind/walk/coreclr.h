/* Heuristics for two kinds of frame that CoreCLR, the .NET runtime, builds. The general step tries
 * them only when it has arrived at a return address that follows no call. They do not test which
 * runtime is loaded, so they also serve any other that builds the same frames.
 *
 * Both return STEPPED with the cursor at the true caller, or else an enum jitunwind_end. */
#pragma once

#include "walk/step.h"

/* On x86-64, a stub may push arguments for the helper that it then jumps to, so a rule guessed from
 * that jump reads an argument as the return address. This looks for the real one in the next few
 * words of the stack. */
int coreclr_skip_stub_arguments(struct cursor *cursor);

/* To turn a fault in JIT code into an exception, the runtime builds a native frame whose return
 * address is the faulting instruction itself. This accepts the cursor's pc as an interrupted one if
 * it is in registered code, and the callee was stopped at a call and was left by its CFI. */
int coreclr_find_faulting_frame(struct cursor *cursor, uint8_t callee_source,
                                bool callee_was_exact);
