/* The format is that of Microsoft's "ARM64 exception handling". The JIT departs from it for methods
 * that are compiled for on-stack replacement (OSR), and this file rewrites their records.
 *
 * An OSR method takes over from a running Tier-0 (unoptimised) version of itself, and inherits that
 * version's frame. The JIT describes the inherited frame by ending the prolog's codes with a stack
 * allocation that corresponds to no instruction. The standard way to say so is to put an end_c code
 * before that allocation. Epilogs may share the prolog's codes, so the corrected prolog is put in
 * front, and the old codes stay for the epilogs.
 *
 * From .NET 11, the prolog also starts with instructions that have no codes. They load the frame
 * pointer and the return address from the Tier-0 frame, and sign the address again. Each gets a nop
 * code. Until the first of them has run, the caller can be found only through the Tier-0 frame's
 * pointer. No prolog can express that, so the first instruction gets a record of its own. */
#include "agent/runtimes/clr/xdata.h"

#include <string.h>

#define SUB_SP_MASK 0xff8003ff
#define SUB_SP_IMMEDIATE 0xd10003ff
#define SUB_SP_REGISTER_MASK 0xffe0ffff
#define SUB_SP_REGISTER 0xcb2063ff
#define LOAD_FRAME_RECORD 0xa9407bbd /* ldp fp, lr, [fp] */
#define PUSH_PAIR_MASK 0x3bc003e0
#define PUSH_PAIR 0x298003e0
#define PUSH_MASK 0x3b600fe0
#define PUSH 0x38000fe0

enum {
    INSTRUCTION_SIZE = 4,
    MOST_CODE_BYTES = UINT8_MAX * sizeof(uint32_t),
    LAST_ALLOC_S = 0x1f,
    FIRST_ALLOC_M = 0xc0,
    LAST_ALLOC_M = 0xc7,
    LAST_TWO_BYTE_CODE = 0xdf,
    ALLOC_L = 0xe0,
    SAVE_FPLR = 0x40,
    SET_FP = 0xe1,
    ADD_FP = 0xe2,
    NOP = 0xe3,
    END = 0xe4,
    END_C = 0xe5,
    PAC_SIGN_LR = 0xfc,
    MOST_INSTRUCTIONS = (1 << 18) - 1,
    MOST_BEFORE_FRAME = 32, /* how many instructions count_before_frame examines */
};

/* The first word of an .xdata record. */
struct header {
    uint32_t function_length : 18;
    uint32_t version_and_x : 3;
    uint32_t single_epilog : 1;
    uint32_t epilog_count : 5;
    uint32_t code_words : 5;
};

/* The extension word, which follows the header if both of the header's counts are 0. */
struct counts {
    uint16_t epilogs; /* with single_epilog, the index of that epilog's first code */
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

static bool lowers_sp(const struct code_view *view, uint64_t address)
{
    uint32_t instruction;
    return code_view_read(view, address, &instruction, sizeof instruction) &&
           (instruction & SUB_SP_MASK) == SUB_SP_IMMEDIATE;
}

/* Detects an OSR method: its codes claim a stack allocation that its first instructions do not
 * make. Codes are listed in reverse, so the last ones stand for the first instructions. */
static bool inherits_frame(const struct code_view *view, uint64_t code, const uint8_t *codes,
                           size_t size)
{
    uint64_t allocations = 0;
    for (size_t at = 0; at < size && codes[at] != END; at += code_length(codes[at]))
        allocations = is_alloc(codes[at]) ? allocations + 1 : 0;
    for (uint64_t i = 0; i < allocations; i++) {
        if (!lowers_sp(view, code + i * INSTRUCTION_SIZE))
            return true;
    }
    return false;
}

/* Returns how many instructions come before the first one that lowers SP, or 0 if none is found. */
static size_t count_before_frame(const struct code_view *view, uint64_t code)
{
    uint32_t word;
    for (size_t i = 0;
         i < MOST_BEFORE_FRAME && code_view_read(view, code + i * sizeof word, &word, sizeof word);
         i++) {
        if ((word & SUB_SP_MASK) == SUB_SP_IMMEDIATE ||
            (word & SUB_SP_REGISTER_MASK) == SUB_SP_REGISTER ||
            (word & PUSH_PAIR_MASK) == PUSH_PAIR || (word & PUSH_MASK) == PUSH)
            return i;
    }
    return 0;
}

/* Inserts the corrected prolog before the existing codes. Returns its size in bytes, which is a
 * whole number of words, or 0 if the codes are not as expected. */
static size_t prepend_osr_prolog(uint8_t *codes, size_t size, size_t before_frame)
{
    size_t last = 0;
    size_t end = 0;
    size_t described = 0; /* how many instructions before the frame already have codes */
    for (size_t run = 0; end < size && codes[end] != END; end += code_length(codes[end])) {
        last = end;
        described = run;
        run = codes[end] == NOP || codes[end] == PAC_SIGN_LR ? run + 1 : 0;
    }
    size_t nops = before_frame > described ? before_frame - described : 0;
    size_t added = (end + nops + 2 + sizeof(uint32_t) - 1) & -sizeof(uint32_t);
    if (end >= size || !is_alloc(codes[last]) || size + added > MOST_CODE_BYTES)
        return 0;
    memmove(codes + added, codes, size);
    memset(codes + last, END, added - last);
    memset(codes + last, NOP, nops);
    codes[last + nops] = END_C;
    memcpy(codes + last + nops + 1, codes + added + last, end - last);
    return added;
}

/* Appends the record for the first instruction of a .NET 11 OSR method. The codes do not say how
 * far above SP the Tier-0 frame record lies. It is assumed to be at SP, which is true unless the
 * method passes arguments on the stack. The return address is right in either case. */
static void add_osr_entry(const uint8_t *codes, struct text *info)
{
    uint8_t own[2 * sizeof(uint32_t)] = {END_C, SET_FP, SAVE_FPLR, END, END, END, END, END};
    const struct header header = {.function_length = 1, .code_words = 2};
    const uint8_t *last = codes;
    for (; *codes != END; codes += code_length(*codes))
        last = codes;
    memcpy(own + 3, last, code_length(*last)); /* the allocation of the Tier-0 frame */
    text_add_bytes(info, &header, sizeof header);
    text_add_bytes(info, own, sizeof own);
}

uint64_t xdata_copy(const struct code_view *view, uint64_t address, uint64_t body,
                    struct text *entry, struct text *info)
{
    struct header header;
    if (!code_view_read(view, address, &header, sizeof header))
        return 0;
    address += sizeof header;
    struct counts counts = {header.epilog_count, header.code_words, 0};
    if (counts.epilogs == 0 && counts.code_words == 0) {
        if (!code_view_read(view, address, &counts, sizeof counts))
            return 0;
        address += sizeof counts;
    }
    size_t scope_count = header.single_epilog ? 0 : counts.epilogs;
    size_t size = counts.code_words * sizeof(uint32_t);
    uint8_t codes[MOST_CODE_BYTES];
    if (!code_view_read(view, address + scope_count * sizeof(struct epilog_scope), codes, size))
        return 0;
    bool is_osr = body && inherits_frame(view, body, codes, size);
    uint32_t first = 0;
    uint32_t split =
        is_osr && code_view_read(view, body, &first, sizeof first) && first == LOAD_FRAME_RECORD;
    size_t added =
        is_osr
            ? prepend_osr_prolog(codes, size, count_before_frame(view, body + split * sizeof first))
            : 0;
    if ((is_osr && added == 0) || header.function_length <= split)
        return 0;
    if (split)
        add_osr_entry(codes, entry);

    header.function_length = (header.function_length - split) & MOST_INSTRUCTIONS;
    header.epilog_count = 0; /* the copy always has an extension word for its counts */
    header.code_words = 0;
    counts.code_words = (uint8_t)((size + added) / sizeof(uint32_t));
    if (header.single_epilog)
        counts.epilogs = (uint16_t)(counts.epilogs + added);
    text_add_bytes(info, &header, sizeof header);
    text_add_bytes(info, &counts, sizeof counts);
    for (size_t i = 0; i < scope_count; i++) {
        struct epilog_scope scope;
        if (!code_view_read(view, address + i * sizeof scope, &scope, sizeof scope) ||
            scope.index >= size)
            return 0;
        /* It fits in 10 bits, as it is within the codes. */
        scope.index = (scope.index + added) & 0x3ff;
        scope.start = (scope.start - split) & MOST_INSTRUCTIONS;
        text_add_bytes(info, &scope, sizeof scope);
    }
    text_add_bytes(info, codes, size + added);
    return (uint64_t)header.function_length * INSTRUCTION_SIZE;
}
