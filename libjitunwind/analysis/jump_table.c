/* Tells the target of a computed goto from the start of another function. Such a target may lie
 * after its function's return, and may never touch the frame. But it jumps onward through the table
 * whose address the function has put in a register. Another function would have to load such an
 * address itself. */
#include "analysis/decoder.h"
#include "analysis/search.h"

enum { LONGEST_SCAN = 256 }; /* in instructions */

bool shares_jump_table(const struct subject *subject, uint64_t entry)
{
    const struct arch *arch = subject->arch;
    /* The base register of each register's last load. */
    uint32_t loaded_through[REGISTER_COUNT] = {0};
    uint32_t table = 0;
    struct instruction instruction;
    uint64_t address = entry;
    for (int i = 0; i < LONGEST_SCAN && decode(arch, subject->code, address, &instruction);
         i++, address += instruction.length) {
        bool is_ahead = address >= subject->position.pc;
        uint32_t written = instruction_writes(&instruction);
        if ((is_ahead && instruction.flow == FLOW_RETURN) || written & table)
            return false;
        if (instruction.flow == FLOW_INDIRECT || instruction.flow == FLOW_SWITCH) {
            uint32_t base = instruction.via < REGISTER_COUNT && !instruction.read
                                ? loaded_through[instruction.via]
                                : instruction.read;
            if (is_ahead)
                return base & table;
            table = table ? table : base & ~BIT(arch->sp);
        }
        for (uint32_t rest = written; rest; rest &= rest - 1)
            loaded_through[lowest_bit(rest)] = instruction.read & ~written;
    }
    return false;
}
