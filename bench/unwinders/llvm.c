/* The contestant that uses Debian's build of LLVM's libunwind. */
#include "machine.h"
#include "unwinder.h"

#include <libunwind.h>

/* LLVM's libunwind treats every PC as a return address, and looks up the CFI row before it. Adding
 * one makes it find the row of the interrupted instruction. */
static void load(unw_cursor_t *cursor, const ucontext_t *context)
{
    for (int number = 0; number < DWARF_REGISTERS; number++)
        unw_set_reg(cursor, number, dwarf_register(context, number));
    unw_set_reg(cursor, UNW_REG_IP, (unw_word_t)CONTEXT_PC(context) + 1);
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    unw_context_t here;
    unw_cursor_t cursor;
    int depth = 0;
    unw_getcontext(&here);
    unw_init_local(&cursor, &here);
    if (context)
        load(&cursor, context);
    do
        unw_get_reg(&cursor, UNW_REG_IP, (unw_word_t *)&pcs[depth++]);
    while (depth < max && unw_step(&cursor) > 0);
    if (context)
        pcs[0] = (void *)CONTEXT_PC(context);
    return depth;
}

const struct unwinder unwinder = {"LLVM libunwind", NULL, walk, NULL, false};
