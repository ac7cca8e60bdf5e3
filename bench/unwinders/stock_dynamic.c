/* The contestant that uses unpatched libunwind, with JIT methods registered through
 * _U_dyn_register. That call accepts only DWARF, which the runtime does not write. Before each
 * walk, this file therefore writes an FDE for every JIT address on the stack, with the rule that
 * jitunwind's analysis finds there. */
#include "instructions.h"
#include "libunwind_walks.h"

#include <jitunwind.h>
#include <string.h>

enum { MOST_ENTRIES = 1 << 15, CIE_SIZE = 16, LONGEST_FDE = 160 };
enum { DW_CFA_REGISTER = 0x09, DW_CFA_OFFSET_EXTENDED_SF = 0x11, DW_CFA_DEF_CFA_SF = 0x12 };

static struct entry {
    unw_dyn_info_t info;
    int32_t table[2];
    uint8_t frames[CIE_SIZE + LONGEST_FDE];
} entries[MOST_ENTRIES];
static int entry_count;

/* Writes a CFI operation with two operands: a register's number, and a signed LEB128 number padded
 * to four bytes. */
static uint8_t *put(uint8_t *at, uint8_t operation, uint32_t number, int32_t value)
{
    *at++ = operation;
    *at++ = (uint8_t)number;
    for (int i = 0; i < 4; i++)
        *at++ = (uint8_t)((value >> 7 * i & 0x7f) | (i < 3) << 7);
    return at;
}

/* The CIE has no augmentation, so addresses are absolute, and its factors are 1. */
static void write_frames(uint8_t *frames, uint64_t address, const struct jitunwind_rule *rule)
{
    const uint8_t cie[CIE_SIZE] = {CIE_SIZE - 4, [8] = 1, 0, 1, 1, DWARF_RETURN_COLUMN};
    const struct {
        uint32_t length, cie_distance;
        uint64_t start, size;
    } header = {LONGEST_FDE - 4, CIE_SIZE + 4, address, 1};
    memcpy(frames, cie, sizeof cie);
    memcpy(frames + CIE_SIZE, &header, sizeof header);
    uint8_t *at = put(frames + CIE_SIZE + sizeof header, DW_CFA_DEF_CFA_SF, rule->cfa_register,
                      rule->cfa_offset);
    if (rule->flags & JITUNWIND_RULE_RETURN_SAVED)
        at = put(at, DW_CFA_OFFSET_EXTENDED_SF, DWARF_RETURN_COLUMN, rule->return_offset);
    else if (rule->return_register != DWARF_RETURN_COLUMN)
        at = put(at, DW_CFA_REGISTER, DWARF_RETURN_COLUMN, (int32_t)rule->return_register);
    for (uint32_t number = 0; number < DWARF_REGISTERS; number++) {
        if (rule->saved >> number & 1)
            at = put(at, DW_CFA_OFFSET_EXTENDED_SF, number, rule->offsets[number]);
    }
}

static bool is_described(uint64_t address)
{
    for (int i = 0; i < entry_count; i++) {
        if (entries[i].info.start_ip == address)
            return true;
    }
    return false;
}

static void describe(uint64_t address, const struct jitunwind_rule *rule)
{
    if (entry_count == MOST_ENTRIES || is_described(address))
        return;
    struct entry *entry = &entries[entry_count++];
    write_frames(entry->frames, address, rule);
    entry->table[1] = CIE_SIZE;
    entry->info = (unw_dyn_info_t){.start_ip = address,
                                   .end_ip = address + 1,
                                   .format = UNW_INFO_FORMAT_IP_OFFSET,
                                   .u.rti = {.segbase = (uintptr_t)entry->frames,
                                             .table_len = 1,
                                             .table_data = (uintptr_t)entry->table}};
    _U_dyn_register(&entry->info);
}

static int describe_frame(void *unused, const struct jitunwind_frame *frame)
{
    bool is_exact = frame->flags & JITUNWIND_FRAME_EXACT_PC;
    uint64_t address = frame->pc - !is_exact;
    struct jitunwind_code code = {.struct_size = sizeof code};
    struct jitunwind_rule rule = {.struct_size = sizeof rule};
    (void)unused;
    if (jitunwind_lookup((const void *)address, &code, NULL, 0) != 0 || !code.function)
        return 0;
    const struct jitunwind_method method = {.struct_size = sizeof method,
                                            .code = (const void *)code.function,
                                            .code_size = code.function_size};
    const struct jitunwind_rule_query query = {.struct_size = sizeof query,
                                               .arch = CALL_PUSH ? JITUNWIND_ARCH_X64
                                                                 : JITUNWIND_ARCH_ARM64,
                                               .method = &method,
                                               .offset = frame->pc - code.function,
                                               .flags = is_exact ? 0 : JITUNWIND_WALK_FROM_RETURN};
    if (jitunwind_rule_at(&query, &rule) == 0)
        describe(address, &rule);
    return 0;
}

static int walk(ucontext_t *context, void **pcs, int max)
{
    const struct jitunwind_walk_options options = {
        .struct_size = sizeof options, .ucontext = context, .on_frame = describe_frame};
    jitunwind_walk(&options);
    return walk_by_step(context, pcs, max);
}

const struct unwinder unwinder = {"stock unw_step, methods registered", NULL, walk, NULL, true};
