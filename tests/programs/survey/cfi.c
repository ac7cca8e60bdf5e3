/* Compares our CFI evaluator with stock libunwind's. Both unwind one made-up frame, at the first
 * and last address of every CFI row that libunwind finds. Each register and each word of the stack
 * holds a different address, so a result shows where it was read from. */
#define UNW_LOCAL_ONLY
#include "survey.h"

#include "formats/rule.h"
#include "host.h"

#include <libunwind.h>

enum { STACK_WORDS = 1 << 20, REGISTER_SPACING = 1 << 13 };

static uint64_t stack[STACK_WORDS];
static ucontext_t context;

static uint64_t register_value(unsigned number)
{
    return (uintptr_t)&stack[(size_t)(number + 1) * REGISTER_SPACING];
}

static void start_at(unw_cursor_t *cursor, uint64_t address)
{
    for (size_t i = stack[0] ? STACK_WORDS : 0; i < STACK_WORDS; i++)
        stack[i] = (uintptr_t)&stack[i] + 1;
    for (unsigned number = 0; number < HOST_REGISTER_COUNT; number++)
        *(uint64_t *)((char *)&context + host_context_offset(number)) = register_value(number);
    *(uint64_t *)((char *)&context + HOST_CONTEXT_PC) = address;
    unw_init_local2(cursor, (unw_context_t *)&context, UNW_INIT_SIGNAL_FRAME);
}

/* On ARM64, we ignore a save slot that lies below SP, because the register has already been
 * restored from it. */
static bool is_same(unw_cursor_t *cursor, int their_number, uint64_t ours, unsigned number)
{
    unw_word_t theirs = 0;
    unw_get_reg(cursor, their_number, &theirs);
    bool was_popped =
        !HOST_ARCH->red_zone && theirs % WORD_SIZE == 1 && theirs < register_value(HOST_SP);
    return ours == theirs || (was_popped && ours == register_value(number));
}

static bool agrees(unw_cursor_t *cursor, const struct jitunwind_rule *rule)
{
    bool is_indirect = rule->flags & JITUNWIND_RULE_INDIRECT;
    uint64_t base = register_value(rule->cfa_register);
    uint64_t cfa = base + (uint64_t)rule->cfa_offset;
    uint8_t slots_base = rule_slots_base(rule);
    unw_word_t sp = 0;
    cfa = (is_indirect ? memory_word(cfa) : cfa) + (uint64_t)rule->cfa_addend;
    uint64_t pc = rule->flags & JITUNWIND_RULE_RETURN_SAVED
                      ? memory_word(cfa + (uint64_t)rule->return_offset)
                      : register_value(rule->return_register);
    unw_get_reg(cursor, UNW_REG_SP, &sp);
    bool is_right = sp == cfa && is_same(cursor, UNW_REG_IP, pc, rule->return_register);
    for (uint32_t rest = HOST_CALLEE_SAVED & ~rule->lost; rest; rest &= rest - 1) {
        unsigned number = lowest_bit(rest);
        uint64_t slot = (slots_base == NO_REGISTER ? cfa : register_value(slots_base)) +
                        (uint64_t)rule->offsets[number];
        is_right &=
            is_same(cursor, (int)number,
                    rule->saved & BIT(number) ? memory_word(slot) : register_value(number), number);
    }
    return is_right;
}

static void check_address(struct surveyed *function, void *their_row, uint64_t address)
{
    struct cfi_machine machine;
    struct jitunwind_rule rule;
    unw_cursor_t cursor;
    enum fde_result result =
        fde_rule(HOST_ARCH, &function->info, &function->fde, address, &machine, &rule);
    /* For a context switch, such as longjmp, libunwind gives the context's address as SP. */
    if (result == FDE_HAS_NO_RULE || cfi_cell(&machine.row, HOST_SP).place != CFI_SAME) {
        function->passed_over++;
        return;
    }
    function->checked++;
    start_at(&cursor, address);
    int stepped = result == FDE_HAS_RULE ? unw_apply_reg_state(&cursor, their_row) : -1;
    if (stepped < 0 ||
        (rule.flags & JITUNWIND_RULE_OUTERMOST ? stepped != 0 : !agrees(&cursor, &rule)))
        fail_at(function, address, "libunwind finds another caller");
}

static int check_row(void *function, void *row, size_t size, unw_word_t start, unw_word_t end)
{
    (void)size;
    if (start < end) {
        check_address(function, row, start);
        check_address(function, row, end - 1);
    }
    return 0;
}

void check_cfi(struct surveyed *function)
{
    unw_cursor_t cursor;
    start_at(&cursor, function->fde.start);
    if (function->fde.start < function->fde.end &&
        unw_reg_states_iterate(&cursor, check_row, function) < 0)
        function->passed_over++;
}
