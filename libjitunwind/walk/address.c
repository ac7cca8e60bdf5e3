#include "walk/address.h"

#include "analysis/patterns.h"
#include "registry/registry.h"
#include "walk/cache.h"

enum { NEARBY_CODE = 32 << 20 /* in bytes */, BL_OPCODE_BITS = 6 };

bool address_is_in_library(struct cursor *cursor, uint64_t address)
{
    struct reader memory = reader_over_process(NULL, &cursor->state->budget);
    struct elf_module module;
    return module_find(&memory, address - 1, &module);
}

static bool read_before(struct cursor *cursor, uint64_t address, uint8_t bytes[CALL_LOOKBACK])
{
    return budget_spend(&cursor->state->budget, COST_KERNEL_READ) &&
           memory_read_checked(address - CALL_LOOKBACK, bytes, CALL_LOOKBACK);
}

/* Data often looks like the end of a call, so only addresses that are likely to be code are read.
 */
bool address_follows_call(struct cursor *cursor, uint64_t address, bool is_expected)
{
    uint8_t bytes[CALL_LOOKBACK];
    if (address >> ADDRESS_BITS)
        return false;
    if (slots_search(cache_compact(false), address).word)
        return true;
    bool is_code = is_expected ||
                   (cursor->site.flags & SITE_GENERATED &&
                    address_is_near(address, cursor->pc, NEARBY_CODE)) ||
                   address_is_in_library(cursor, address);
    return is_code && read_before(cursor, address, bytes) &&
           HOST_PATTERNS->call_ending_at(bytes + sizeof bytes) != CALL_NONE;
}

uint64_t address_call_target(struct cursor *cursor, uint64_t address)
{
    uint8_t bytes[CALL_LOOKBACK];
    int32_t operand;
    if (!read_before(cursor, address, bytes) ||
        HOST_PATTERNS->call_ending_at(bytes + sizeof bytes) != CALL_DIRECT)
        return 0;
    memcpy(&operand, bytes + sizeof bytes - sizeof operand, sizeof operand);
    if (!HOST_HAS_LR)
        return address + (uint64_t)operand;
    /* BL counts instructions from itself, in its low 26 bits. */
    int32_t instructions = (int32_t)((uint32_t)operand << BL_OPCODE_BITS) >> BL_OPCODE_BITS;
    return address + (uint64_t)((int64_t)(instructions - 1) * HOST_CODE_ALIGNMENT);
}
