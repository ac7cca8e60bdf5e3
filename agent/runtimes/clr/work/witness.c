#include "agent/runtimes/clr/work/witness.h"

#include "agent/runtimes/clr/work/functions.h"

#include <jitunwind.h>

void witness_take(struct witness *witness)
{
    if (witness->is_claimed || atomic_exchange(&witness->is_claimed, true))
        return;
    jitunwind_backtrace(NULL, witness->stack, WITNESSED_FRAMES);
    witness->has_stack = true;
}

/* The agent's own frames come first. */
static void find_functions(struct witness *witness, struct address_range runtime_code)
{
    size_t count = 0;
    for (size_t i = 0; i < WITNESSED_FRAMES && count < WITNESS_FUNCTIONS; i++) {
        uint64_t call = (uintptr_t)witness->stack[i] - 1;
        if (range_holds(runtime_code, call))
            witness->functions[count++] = function_around(call);
        else if (count > 0)
            break;
    }
    witness->has_functions = true;
}

bool witness_has(struct witness *witness, struct address_range runtime_code, uint64_t address)
{
    if (!witness->has_functions && witness->has_stack)
        find_functions(witness, runtime_code);
    for (size_t i = 0; i < WITNESS_FUNCTIONS; i++) {
        if (range_holds(witness->functions[i], address))
            return true;
    }
    return false;
}
