/* Derives rules from Windows x64 UNWIND_INFO, as Microsoft's "x64 exception handling" specifies it.
 * CoreCLR adds UWOP_SET_FPREG_LARGE, for large frames. */
#include "arch/x64_encoding.h"
#include "formats/formats.h"
#include "formats/rule.h"

enum operation {
    UWOP_PUSH_NONVOL,
    UWOP_ALLOC_LARGE,
    UWOP_ALLOC_SMALL,
    UWOP_SET_FPREG,
    UWOP_SAVE_NONVOL,
    UWOP_SAVE_NONVOL_FAR,
    UWOP_EPILOG,
    UWOP_SPARE_CODE,
    UWOP_SAVE_XMM128,
    UWOP_SAVE_XMM128_FAR,
    UWOP_PUSH_MACHFRAME,
    UWOP_SET_FPREG_LARGE,
};

enum { UNW_FLAG_CHAININFO = 4, LONGEST_CHAIN = 8, FRAME_OFFSET_SCALE = 16 };

struct header {
    uint8_t version : 3;
    uint8_t flags : 5;
    uint8_t prolog_size;
    uint8_t slot_count;
    uint8_t frame_register : 4;
    uint8_t frame_offset : 4;
};

struct code {
    uint8_t prolog_offset; /* where its instruction ends */
    uint8_t operation : 4;
    uint8_t info : 4;
};

/* The state of the frame while codes are applied. Offsets count from the lowest RSP that the codes
 * describe. */
struct undo {
    struct jitunwind_rule *rule;
    int64_t depth;
    int64_t frame_depth; /* where the frame register points */
    /* RSP when the frame register was set, which is the base for registers saved with mov. */
    int64_t base_depth;
    uint32_t moved;
    bool is_chained;
};

/* Returns the number of operand slots that follow a code, or -1 if the code is unknown or cannot
 * occur in user code. */
static int operand_slots(struct header header, struct code code)
{
    switch (code.operation) {
    case UWOP_PUSH_NONVOL:
    case UWOP_ALLOC_SMALL:
        return 0;
    case UWOP_SET_FPREG:
        return header.frame_register ? 0 : -1;
    case UWOP_SET_FPREG_LARGE:
        return header.frame_register ? 2 : -1;
    case UWOP_EPILOG:
        return header.version == 2 ? 0 : -1;
    case UWOP_ALLOC_LARGE:
        return code.info <= 1 ? 1 + code.info : -1;
    case UWOP_SAVE_NONVOL:
    case UWOP_SAVE_XMM128:
        return 1;
    case UWOP_SAVE_NONVOL_FAR:
    case UWOP_SAVE_XMM128_FAR:
        return 2;
    default:
        return -1;
    }
}

static bool apply(struct undo *undo, struct header header, struct code code, int64_t operand)
{
    unsigned number = x64_register_from_encoding(code.info);
    switch (code.operation) {
    case UWOP_PUSH_NONVOL:
        rule_save(undo->rule, number, (int32_t)undo->depth);
        undo->moved &= ~BIT(number);
        undo->depth += WORD_SIZE;
        break;
    case UWOP_ALLOC_LARGE:
        undo->depth += code.info ? operand : operand * WORD_SIZE;
        break;
    case UWOP_ALLOC_SMALL:
        undo->depth += (int64_t)(code.info + 1) * WORD_SIZE;
        break;
    case UWOP_SET_FPREG:
    case UWOP_SET_FPREG_LARGE:
        if (code.operation == UWOP_SET_FPREG)
            operand = header.frame_offset;
        undo->rule->cfa_register = x64_register_from_encoding(header.frame_register);
        undo->base_depth = undo->depth;
        undo->frame_depth = undo->depth + operand * FRAME_OFFSET_SCALE;
        break;
    case UWOP_SAVE_NONVOL:
    case UWOP_SAVE_NONVOL_FAR:
        if (code.operation == UWOP_SAVE_NONVOL)
            operand *= WORD_SIZE;
        if (!offset_is_sane(operand))
            return false;
        rule_save(undo->rule, number, (int32_t)operand);
        undo->moved |= BIT(number);
        break;
    default:
        break;
    }
    return offset_is_sane(undo->depth) && offset_is_sane(undo->frame_depth);
}

/* Applies the codes whose instructions lie within the first `done` bytes. */
static bool apply_codes(struct undo *undo, struct reader *info, uint64_t address,
                        struct header header, uint64_t done)
{
    for (int slot = 0; slot < header.slot_count; slot++) {
        struct code code;
        uint32_t operand = 0;
        uint64_t at = address + (uint64_t)slot * sizeof code;
        if (!reader_get(info, at, &code, sizeof code))
            return false;
        int extra = operand_slots(header, code);
        slot += extra;
        if (extra < 0 || slot >= header.slot_count ||
            !reader_get(info, at + sizeof code, &operand, (size_t)extra * sizeof code))
            return false;
        if (code.prolog_offset <= done && !apply(undo, header, code, operand))
            return false;
    }
    return true;
}

static bool apply_chain(const struct function *function, uint64_t done, struct undo *undo)
{
    uint64_t address = function->info_address;
    for (int link = 0; link < LONGEST_CHAIN; link++) {
        struct header header;
        struct runtime_function parent;
        if (!reader_get(function->info, address, &header, sizeof header) ||
            (header.version != 1 && header.version != 2))
            return false;
        address += sizeof header;
        if (!apply_codes(undo, function->info, address, header, done))
            return false;
        if (!(header.flags & UNW_FLAG_CHAININFO))
            return true;
        address += (header.slot_count + header.slot_count % 2U) * sizeof(struct code);
        if (!reader_get(function->info, address, &parent, sizeof parent))
            return false;
        address = function->base + parent.unwind_data;
        done = UINT64_MAX;
        undo->is_chained = true;
    }
    return false;
}

static bool undo_prolog(const struct function *function, uint64_t done, struct jitunwind_rule *rule,
                        bool *is_chained)
{
    struct undo undo = {.rule = rule};
    rule_at_entry(&arch_x64, JITUNWIND_SOURCE_X64_UNWIND_INFO, rule);
    if (!apply_chain(function, done, &undo) || (rule->saved & BIT(X64_RSP)))
        return false;
    for (uint32_t rest = undo.moved; rest; rest &= rest - 1)
        rule->offsets[lowest_bit(rest)] += (int32_t)undo.base_depth;
    int32_t frame_size = (int32_t)undo.depth + WORD_SIZE;
    rule->cfa_offset = frame_size - (int32_t)undo.frame_depth;
    rule_count_from_cfa(rule, frame_size);
    *is_chained = undo.is_chained;
    return true;
}

bool x64_unwind_info_is_valid(const struct function *function)
{
    struct jitunwind_rule rule;
    bool is_chained;
    return undo_prolog(function, UINT64_MAX, &rule, &is_chained);
}

bool x64_unwind_info_rule(const struct function *function, struct reader *code,
                          struct position position, struct jitunwind_rule *rule)
{
    bool is_chained;
    if (!undo_prolog(function, position.pc - function->start, rule, &is_chained))
        return false;
    struct jitunwind_rule epilog;
    if (position.exact && x64_epilog_rule(function, code, position.pc, is_chained, &epilog))
        *rule = epilog;
    return true;
}
