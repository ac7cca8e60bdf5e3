/* An OSR method inherits its Tier-0 frame, and its prolog ends with an allocation that stands for
 * no instruction. The standard way to say so is an end_c before it. Epilogs may share the prolog's
 * codes, so the new prolog goes in front and the old codes stay for them. */
#include "clr/xdata.h"

#include <string.h>

#define SUB_SP_MASK 0xff8003ff
#define SUB_SP_IMMEDIATE 0xd10003ff

enum {
    INSTRUCTION_SIZE = 4,
    MOST_CODE_BYTES = UINT8_MAX * sizeof(uint32_t),
    LAST_ALLOC_S = 0x1f,
    FIRST_ALLOC_M = 0xc0,
    LAST_ALLOC_M = 0xc7,
    LAST_TWO_BYTE_CODE = 0xdf,
    ALLOC_L = 0xe0,
    ADD_FP = 0xe2,
    END = 0xe4,
    END_C = 0xe5,
};

struct header {
    uint32_t function_length : 18;
    uint32_t version_and_x : 3;
    uint32_t single_epilog : 1;
    uint32_t epilog_count : 5;
    uint32_t code_words : 5;
};

struct counts {
    uint16_t epilogs; /* or the single epilog's index */
    uint8_t code_words;
    uint8_t reserved;
};

struct epilog_scope {
    uint32_t start : 22;
    uint32_t index : 10;
};

static size_t code_length(uint8_t first)
{
    if (first == ALLOC_L)
        return sizeof(uint32_t);
    return (first >= FIRST_ALLOC_M && first <= LAST_TWO_BYTE_CODE) || first == ADD_FP ? 2 : 1;
}

static bool is_alloc(uint8_t first)
{
    return first <= LAST_ALLOC_S || (first >= FIRST_ALLOC_M && first <= LAST_ALLOC_M) ||
           first == ALLOC_L;
}

static bool lowers_sp(peek_function *peek, uint64_t address)
{
    uint32_t instruction;
    return peek(address, &instruction, sizeof instruction) &&
           (instruction & SUB_SP_MASK) == SUB_SP_IMMEDIATE;
}

/* Codes run backwards, so those that come last stand for the first instructions. */
static bool inherits_frame(peek_function *peek, uint64_t code, const uint8_t *codes, size_t size)
{
    uint64_t allocations = 0;
    for (size_t at = 0; at < size && codes[at] != END; at += code_length(codes[at]))
        allocations = is_alloc(codes[at]) ? allocations + 1 : 0;
    for (uint64_t i = 0; i < allocations; i++) {
        if (!lowers_sp(peek, code + i * INSTRUCTION_SIZE))
            return true;
    }
    return false;
}

/* Puts the new prolog before the codes. Returns its size, a whole number of words, or 0. */
static size_t prepend_osr_prolog(uint8_t *codes, size_t size)
{
    size_t last = 0;
    size_t end = 0;
    while (end < size && codes[end] != END) {
        last = end;
        end += code_length(codes[end]);
    }
    size_t added = (end + 2 + sizeof(uint32_t) - 1) & -sizeof(uint32_t);
    if (end >= size || !is_alloc(codes[last]) || size + added > MOST_CODE_BYTES)
        return 0;
    memmove(codes + added, codes, size);
    memset(codes + last, END, added - last);
    codes[last] = END_C;
    memcpy(codes + last + 1, codes + added + last, end - last);
    return added;
}

uint64_t xdata_copy(peek_function *peek, uint64_t address, uint64_t body, struct text *info)
{
    struct header header;
    if (!peek(address, &header, sizeof header))
        return 0;
    address += sizeof header;
    struct counts counts = {header.epilog_count, header.code_words, 0};
    if (counts.epilogs == 0 && counts.code_words == 0) {
        if (!peek(address, &counts, sizeof counts))
            return 0;
        address += sizeof counts;
    }
    size_t scope_count = header.single_epilog ? 0 : counts.epilogs;
    size_t size = counts.code_words * sizeof(uint32_t);
    uint8_t codes[MOST_CODE_BYTES];
    if (!peek(address + scope_count * sizeof(struct epilog_scope), codes, size))
        return 0;
    bool is_osr = body && inherits_frame(peek, body, codes, size);
    size_t added = is_osr ? prepend_osr_prolog(codes, size) : 0;
    if (is_osr && added == 0)
        return 0;

    header.epilog_count = 0; /* the counts follow, in the extension word */
    header.code_words = 0;
    counts.code_words = (uint8_t)((size + added) / sizeof(uint32_t));
    if (header.single_epilog)
        counts.epilogs = (uint16_t)(counts.epilogs + added);
    text_add_bytes(info, &header, sizeof header);
    text_add_bytes(info, &counts, sizeof counts);
    for (size_t i = 0; i < scope_count; i++) {
        struct epilog_scope scope;
        if (!peek(address + i * sizeof scope, &scope, sizeof scope) || scope.index >= size)
            return 0;
        scope.index = (scope.index + added) & 0x3ff; /* it fits, being within the codes */
        text_add_bytes(info, &scope, sizeof scope);
    }
    text_add_bytes(info, codes, size + added);
    return (uint64_t)header.function_length * INSTRUCTION_SIZE;
}
