/* The ARM64 byte patterns. They are matched without a disassembler, which suits searching
 * backwards. The encodings are those of the Arm Architecture Reference Manual. */
#include "analysis/patterns.h"
#include "analysis/summary.h"

enum { INSTRUCTION_SIZE = 4, SCANNED_PER_UNIT = 16 };

struct pattern {
    uint32_t mask;
    uint32_t value;
};

static const struct pattern bl = {0xfc000000, 0x94000000};
static const struct pattern blr = {0xfffffc1f, 0xd63f0000};
static const struct pattern blr_authenticated = {0xfefff800, 0xd63f0800};
static const struct pattern stp_any_lr = {0xfe407fe0, 0xa8007be0}; /* stp xN, lr, [sp...] */
static const struct pattern stp_lr_any = {0xfe4003ff, 0xa80003fe}; /* stp lr, xN, [sp...] */
static const struct pattern str_lr = {0xfec003ff, 0xf80003fe};     /* str lr, [sp...] */
static const struct pattern go_record = {0xffffffff, 0xa93ffa9d};  /* stp fp, lr, [x20, #-8] */
static const uint64_t sigreturn_stub = 0xd4000001d2801168;         /* mov x8, #139; svc #0 */

static bool matches(uint32_t word, struct pattern pattern)
{
    return (word & pattern.mask) == pattern.value;
}

static enum call_kind call_ending_at(const uint8_t *end)
{
    uint32_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    if (matches(word, bl))
        return CALL_DIRECT;
    return matches(word, blr) || matches(word, blr_authenticated) ? CALL_INDIRECT : CALL_NONE;
}

/* Returns whether an instruction certainly leaves FP, LR, SP and the flow of control alone. Those
 * registers have the three highest numbers. An instruction can write only the register in its
 * lowest field, the second register of a pair that it loads, and a base that it writes back. */
static bool is_plain(uint32_t word)
{
    enum { FIELD_MASK = 0x1f, SECOND_SHIFT = 10 };
    static const struct pattern data_with_immediate = {0x1c000000, 0x10000000};
    static const struct pattern access_at_offset = {0x3b000000, 0x39000000};
    static const struct pattern pair_at_offset = {0x3b800000, 0x29000000};
    static const struct pattern registers_or_vectors = {0x0a000000, 0x0a000000};
    return (word & FIELD_MASK) < ARM64_FP &&
           (matches(word, data_with_immediate) || matches(word, access_at_offset) ||
            matches(word, registers_or_vectors) ||
            (matches(word, pair_at_offset) && (word >> SECOND_SHIFT & FIELD_MASK) < ARM64_FP));
}

static size_t skip_plain(const uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (uint32_t word; done + sizeof word <= size; done += sizeof word) {
        memcpy(&word, bytes + done, sizeof word);
        if (!is_plain(word))
            break;
    }
    return done;
}

/* The usual epilogue is one load that restores LR and pops the whole frame, followed by a
 * return. */
static bool read_usual_exit(const uint8_t *bytes, size_t size, struct frame_summary *summary)
{
    static const struct pattern pop_fp_and_lr = {0xffe07fff, 0xa8c07bfd}; /* ldp fp, lr, [sp], #n */
    static const struct pattern pop_lr = {0xfff00fff, 0xf84007fe};        /* ldr lr, [sp], #n */
    const uint32_t ret = 0xd65f03c0;
    size_t plain = skip_plain(bytes, size);
    uint32_t words[2];
    if (size - plain < sizeof words)
        return false;
    memcpy(words, bytes + plain, sizeof words);
    bool has_record = matches(words[0], pop_fp_and_lr);
    int32_t frame = has_record ? (int32_t)(words[0] >> 15 & 0x3f) * WORD_SIZE
                               : (int32_t)(words[0] >> 12 & 0xff);
    *summary = (struct frame_summary){ARM64_SP, frame, (has_record ? WORD_SIZE : 0) - frame,
                                      has_record ? -frame : NO_SLOT};
    return words[1] == ret && (has_record || matches(words[0], pop_lr));
}

static bool sigreturn_at(struct reader *code, uint64_t address)
{
    uint64_t words;
    return reader_get(code, address, &words, sizeof words) && words == sigreturn_stub;
}

static bool is_sigreturn(struct reader *code, uint64_t address, bool exact)
{
    return sigreturn_at(code, address) || (exact && sigreturn_at(code, address - INSTRUCTION_SIZE));
}

static bool is_goroutine_root(struct reader *code, uint64_t address)
{
    const uint32_t mov_x0_x0 = 0xaa0003e0;
    uint32_t words[2];
    return reader_get(code, address - INSTRUCTION_SIZE, words, sizeof words) &&
           words[0] == mov_x0_x0 && call_ending_at((const uint8_t *)(words + 2)) != CALL_NONE;
}

/* The stub is: nop or bti; mov x0, x19; cbnz x0, setcontext; b exit. */
static bool is_fiber_root(struct reader *code, uint64_t address)
{
    enum { LENGTH = 4 };
    static const struct pattern hint = {0xfffff01f, 0xd503201f};
    static const struct pattern cbnz_x0_back = {0xfff0001f, 0xb5f00000};
    static const struct pattern b = {0xfc000000, 0x14000000};
    const uint32_t mov_x0_x19 = 0xaa1303e0;
    uint32_t words[2 * LENGTH];
    if (!reader_get(code, address - sizeof words / 2, words, sizeof words))
        return false;
    /* The test of at[-1] makes sure that no other code falls through into the stub. */
    for (const uint32_t *at = words + 1; at <= words + LENGTH; at++) {
        if (at[1] == mov_x0_x19 && matches(at[0], hint) && matches(at[2], cbnz_x0_back) &&
            matches(at[3], b) && (matches(at[-1], hint) || matches(at[-1], b)))
            return true;
    }
    return false;
}

static uint64_t previous_prologue(struct reader *code, uint64_t before, uint64_t floor)
{
    for (uint64_t address = before; address >= floor + INSTRUCTION_SIZE;) {
        uint32_t word;
        address -= INSTRUCTION_SIZE;
        if (!reader_get(code, address, &word, sizeof word) ||
            (address % SCANNED_PER_UNIT == 0 && !budget_spend(code->budget, 1)))
            break;
        if (matches(word, stp_any_lr) || matches(word, stp_lr_any) || matches(word, str_lr) ||
            matches(word, go_record))
            return address;
    }
    return 0;
}

const struct patterns patterns_arm64 = {
    .quick_decode = quick_decode_arm64,
    .skip_plain = skip_plain,
    .read_usual_exit = read_usual_exit,
    .lower = lower_arm64,
    .call_ending_at = call_ending_at,
    .is_sigreturn = is_sigreturn,
    .is_goroutine_root = is_goroutine_root,
    .is_fiber_root = is_fiber_root,
    .previous_prologue = previous_prologue,
};
