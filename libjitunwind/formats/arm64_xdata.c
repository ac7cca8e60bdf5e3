/* Derives rules from Windows ARM64 .xdata, as Microsoft's "ARM64 exception handling" specifies it.
 * CoreCLR uses that format on Linux too.
 *
 * Each unwind code stands for one instruction. A prolog's codes are listed last instruction first,
 * and an epilog's in the order of execution. So part-way through either one, the frame is undone in
 * the same way: skip some codes, and apply the rest. */
#include "formats/formats.h"
#include "formats/rule.h"

enum { INSTRUCTION_SIZE = 4 };

enum operation {
    XDATA_ALLOC,
    XDATA_SAVE_R19R20_X,
    XDATA_SAVE_FPLR,
    XDATA_SAVE_REGP,
    XDATA_SAVE_REG,
    XDATA_SAVE_LRPAIR,
    XDATA_SAVE_FREGP,
    XDATA_SAVE_FREG,
    XDATA_SET_FP,
    XDATA_NOP,
    XDATA_END,
    XDATA_END_C,
    XDATA_SAVE_NEXT,
};

/* The layout of an unwind code. Its bytes are most significant first. As in the specification, z is
 * the lowest field and x is the one above it. */
struct encoding {
    uint8_t length; /* 0 for a code that is unknown */
    uint8_t x_bits;
    uint8_t z_bits;
    bool decrements; /* an _x form, which lowers SP by (z + 1) * 8 and stores there */
    enum operation operation;
};

/* Indexed by a code's first byte. */
static const struct encoding encodings[UINT8_MAX + 1] = {
    [0x00 ... 0x1f] = {1, 0, 5, false, XDATA_ALLOC},         /* alloc_s */
    [0x20 ... 0x3f] = {1, 0, 5, false, XDATA_SAVE_R19R20_X}, /* lowers SP by z * 8 */
    [0x40 ... 0x7f] = {1, 0, 6, false, XDATA_SAVE_FPLR},
    [0x80 ... 0xbf] = {1, 0, 6, true, XDATA_SAVE_FPLR},
    [0xc0 ... 0xc7] = {2, 0, 11, false, XDATA_ALLOC}, /* alloc_m */
    [0xc8 ... 0xcb] = {2, 4, 6, false, XDATA_SAVE_REGP},
    [0xcc ... 0xcf] = {2, 4, 6, true, XDATA_SAVE_REGP},
    [0xd0 ... 0xd3] = {2, 4, 6, false, XDATA_SAVE_REG},
    [0xd4 ... 0xd5] = {2, 4, 5, true, XDATA_SAVE_REG},
    [0xd6 ... 0xd7] = {2, 3, 6, false, XDATA_SAVE_LRPAIR},
    [0xd8 ... 0xd9] = {2, 3, 6, false, XDATA_SAVE_FREGP},
    [0xda ... 0xdb] = {2, 3, 6, true, XDATA_SAVE_FREGP},
    [0xdc ... 0xdd] = {2, 3, 6, false, XDATA_SAVE_FREG},
    [0xde] = {2, 3, 5, true, XDATA_SAVE_FREG},
    [0xe0] = {4, 0, 24, false, XDATA_ALLOC}, /* alloc_l */
    [0xe1] = {1, 0, 0, false, XDATA_SET_FP},
    [0xe2] = {2, 0, 8, false, XDATA_SET_FP}, /* add_fp */
    [0xe3] = {1, 0, 0, false, XDATA_NOP},
    [0xe4] = {1, 0, 0, false, XDATA_END},
    [0xe5] = {1, 0, 0, false, XDATA_END_C},
    [0xe6] = {1, 0, 0, false, XDATA_SAVE_NEXT},
    /* pac_sign_lr can be ignored, since the walk strips every return address. */
    [0xfc] = {1, 0, 0, false, XDATA_NOP},
};

struct header {
    uint32_t function_length : 18;
    uint32_t version : 2;
    uint32_t has_exception_data : 1;
    uint32_t single_epilog : 1;
    uint32_t epilog_count : 5;
    uint32_t code_words : 5;
};

struct extension {
    uint16_t epilog_count;
    uint8_t code_words;
    uint8_t reserved;
};

struct epilog_scope {
    uint32_t start_offset : 18;
    uint32_t reserved : 4;
    uint32_t start_index : 10;
};

struct xdata {
    struct reader *info;
    uint32_t length; /* in instructions */
    uint32_t epilog_count;
    bool single_epilog; /* the only epilog ends the function, and has no scope word */
    uint32_t single_index;
    uint64_t scopes;
    uint64_t codes;
    uint32_t code_size;
};

struct code {
    enum operation operation;
    bool decrements;
    uint32_t x;
    int32_t z;
};

struct epilog {
    uint32_t start; /* in instructions */
    uint32_t length;
    uint32_t index;
};

/* The state of the frame while codes are applied. Offsets count from the lowest SP that the codes
 * describe. */
struct undo {
    struct jitunwind_rule *rule;
    int32_t depth;
    int32_t fp_depth;
    uint32_t next_pairs; /* save_next codes seen before the pair that they extend */
};

static bool parse(const struct function *function, struct xdata *xdata)
{
    struct header header;
    uint64_t address = function->info_address;
    if (!reader_get(function->info, address, &header, sizeof header) || header.version != 0)
        return false;
    address += sizeof header;
    struct extension counts = {header.epilog_count, header.code_words, 0};
    if (counts.epilog_count == 0 && counts.code_words == 0) {
        if (!reader_get(function->info, address, &counts, sizeof counts))
            return false;
        address += sizeof counts;
    }
    xdata->info = function->info;
    xdata->length = header.function_length;
    xdata->single_epilog = header.single_epilog;
    xdata->single_index = counts.epilog_count;
    xdata->epilog_count = header.single_epilog ? 1 : counts.epilog_count;
    xdata->scopes = address;
    xdata->code_size = counts.code_words * (uint32_t)sizeof(uint32_t);
    if (!header.single_epilog)
        address += counts.epilog_count * sizeof(struct epilog_scope);
    xdata->codes = address;
    uint64_t size = address + xdata->code_size - function->info_address;
    uint8_t last;
    return reader_get(function->info, function->info_address + size - 1, &last, sizeof last) &&
           budget_spend(function->info->budget, (uint32_t)(size / BYTES_PER_UNIT));
}

static inline bool next_code(const struct xdata *xdata, uint32_t *index, struct code *code)
{
    uint8_t first;
    if (*index >= xdata->code_size || !reader_get(xdata->info, xdata->codes + *index, &first, 1))
        return false;
    const struct encoding *encoding = &encodings[first];
    if (encoding->length == 0 || *index + encoding->length > xdata->code_size)
        return false;
    uint32_t bits = first;
    for (uint8_t count = 1, byte; count < encoding->length; count++) {
        if (!reader_get(xdata->info, xdata->codes + *index + count, &byte, 1))
            return false;
        bits = bits << 8 | byte;
    }
    *index += encoding->length;
    *code = (struct code){encoding->operation, encoding->decrements,
                          (bits >> encoding->z_bits) % BIT(encoding->x_bits),
                          (int32_t)(bits % BIT(encoding->z_bits))};
    return true;
}

/* Counts the instructions that the codes from an index on stand for. In an epilog, the `end` code
 * stands for the return. */
static bool count_instructions(const struct xdata *xdata, uint32_t index, bool is_epilog,
                               uint32_t *count)
{
    struct code code;
    for (*count = 0; next_code(xdata, &index, &code); ++*count) {
        if (code.operation == XDATA_END && is_epilog)
            ++*count;
        if (code.operation == XDATA_END || code.operation == XDATA_END_C)
            return true;
    }
    return false;
}

static bool get_scope(const struct xdata *xdata, uint32_t number, struct epilog_scope *scope)
{
    *scope = (struct epilog_scope){0};
    return xdata->single_epilog ||
           reader_get(xdata->info, xdata->scopes + number * sizeof *scope, scope, sizeof *scope);
}

static bool get_epilog(const struct xdata *xdata, uint32_t number, struct epilog *epilog)
{
    struct epilog_scope scope;
    if (!get_scope(xdata, number, &scope))
        return false;
    epilog->index = xdata->single_epilog ? xdata->single_index : scope.start_index;
    if (!count_instructions(xdata, epilog->index, true, &epilog->length))
        return false;
    epilog->start = xdata->single_epilog ? xdata->length - epilog->length : scope.start_offset;
    return epilog->start < xdata->length;
}

/* Returns the last epilog that starts at or before an instruction, which is the only one that can
 * hold it. */
static uint32_t nearest_epilog(const struct xdata *xdata, uint64_t done)
{
    uint32_t nearest = 0;
    uint64_t least_distance = UINT64_MAX;
    struct epilog_scope scope;
    for (uint32_t number = 0; number < xdata->epilog_count && get_scope(xdata, number, &scope);
         number++) {
        if (scope.start_offset <= done && done - scope.start_offset < least_distance) {
            least_distance = done - scope.start_offset;
            nearest = number;
        }
    }
    return nearest;
}

static bool save(struct undo *undo, uint32_t first, uint32_t count, int32_t slot)
{
    if (first + count > ARM64_LR + 1)
        return false;
    for (uint32_t i = 0; i < count; i++)
        rule_save(undo->rule, first + i, slot + (int32_t)i * WORD_SIZE);
    return true;
}

static bool save_pairs(struct undo *undo, uint32_t first, int32_t slot)
{
    uint32_t pairs = 1 + undo->next_pairs;
    undo->next_pairs = 0;
    return save(undo, first, 2 * pairs, slot);
}

static void save_vectors(struct undo *undo, uint32_t first, uint32_t count, int32_t slot)
{
    for (uint32_t i = 0; i < count && first + i < JITUNWIND_VECTOR_COUNT; i++)
        rule_save_vector(undo->rule, first + i, slot + (int32_t)i * WORD_SIZE);
}

static bool apply(struct undo *undo, struct code code)
{
    int32_t slot = undo->depth + (code.decrements ? 0 : code.z * WORD_SIZE);
    if (code.decrements)
        undo->depth += (code.z + 1) * WORD_SIZE;

    switch (code.operation) {
    case XDATA_ALLOC:
        undo->depth += code.z * STACK_ALIGNMENT;
        break;
    case XDATA_SAVE_R19R20_X:
        slot = undo->depth;
        undo->depth += code.z * WORD_SIZE;
        return save_pairs(undo, ARM64_X19, slot);
    case XDATA_SAVE_FPLR:
        return save_pairs(undo, ARM64_FP, slot);
    case XDATA_SAVE_REGP:
        return save_pairs(undo, ARM64_X19 + code.x, slot);
    case XDATA_SAVE_REG:
        return undo->next_pairs == 0 && save(undo, ARM64_X19 + code.x, 1, slot);
    case XDATA_SAVE_LRPAIR:
        return undo->next_pairs == 0 && save(undo, ARM64_X19 + 2 * code.x, 1, slot) &&
               save(undo, ARM64_LR, 1, slot + WORD_SIZE);
    case XDATA_SAVE_FREGP:
        save_vectors(undo, code.x, 2 * (1 + undo->next_pairs), slot);
        undo->next_pairs = 0;
        break;
    case XDATA_SAVE_FREG:
        save_vectors(undo, code.x, 1, slot);
        break;
    case XDATA_SET_FP:
        undo->rule->cfa_register = ARM64_FP;
        undo->fp_depth = slot;
        break;
    case XDATA_SAVE_NEXT:
        undo->next_pairs++;
        return true;
    case XDATA_NOP:
    case XDATA_END:
    case XDATA_END_C:
        break;
    }
    return undo->next_pairs == 0;
}

/* Skips some codes from an index on, and applies the rest. Codes after an end_c describe the prolog
 * of an earlier fragment, which has always run. */
static bool undo_frame(const struct xdata *xdata, uint32_t index, uint32_t skip,
                       struct jitunwind_rule *rule)
{
    struct undo undo = {.rule = rule};
    struct code code;
    rule_at_entry(&arch_arm64, JITUNWIND_SOURCE_ARM64_XDATA, rule);
    do {
        if (!next_code(xdata, &index, &code))
            return false;
        if (skip > 0)
            skip--;
        else if (!apply(&undo, code) || !offset_is_sane(undo.depth))
            return false;
    } while (code.operation != XDATA_END);

    rule->cfa_offset = undo.depth - undo.fp_depth;
    rule_count_from_cfa(rule, undo.depth);
    if (rule->saved & BIT(ARM64_LR)) {
        rule_save_return(rule, rule->offsets[ARM64_LR]);
        rule->saved &= ~BIT(ARM64_LR);
        rule->offsets[ARM64_LR] = 0;
    }
    return true;
}

uint64_t arm64_xdata_length(struct reader *info, uint64_t address)
{
    struct header header;
    if (!reader_get(info, address, &header, sizeof header))
        return 0;
    return (uint64_t)header.function_length * INSTRUCTION_SIZE;
}

bool arm64_xdata_is_valid(const struct function *function)
{
    struct xdata xdata;
    struct jitunwind_rule rule;
    if (!parse(function, &xdata) || function->start % INSTRUCTION_SIZE != 0 ||
        (uint64_t)xdata.length * INSTRUCTION_SIZE != function->end - function->start ||
        !undo_frame(&xdata, 0, 0, &rule))
        return false;
    for (uint32_t number = 0; number < xdata.epilog_count; number++) {
        struct epilog epilog;
        if (!get_epilog(&xdata, number, &epilog) || !undo_frame(&xdata, epilog.index, 0, &rule))
            return false;
    }
    return true;
}

bool arm64_xdata_rule(const struct function *function, struct position position,
                      struct jitunwind_rule *rule)
{
    struct xdata xdata;
    uint32_t prolog_length;
    uint64_t done = (position_address(position) - function->start) / INSTRUCTION_SIZE;
    if (!parse(function, &xdata) || done >= xdata.length ||
        !count_instructions(&xdata, 0, false, &prolog_length))
        return false;
    if (done < prolog_length)
        return undo_frame(&xdata, 0, prolog_length - (uint32_t)done, rule);
    if (xdata.epilog_count > 0) {
        struct epilog epilog;
        if (!get_epilog(&xdata, nearest_epilog(&xdata, done), &epilog))
            return false;
        if (done - epilog.start < epilog.length)
            return undo_frame(&xdata, epilog.index, (uint32_t)done - epilog.start, rule);
    }
    return undo_frame(&xdata, 0, 0, rule);
}
