/* ARM64 encodings that are matched without a disassembler, since they are searched backwards. */
#include "analysis/instruction.h"
#include "arch/arch.h"
#include "os/reader.h"

enum { INSTRUCTION_SIZE = 4, SYSCALL_EXIT = 93 };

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
static const uint64_t sigreturn = 0xd4000001d2801168;              /* mov x8, #139; svc #0 */

static bool matches(uint32_t word, struct pattern pattern)
{
    return (word & pattern.mask) == pattern.value;
}

static enum call_kind call_before(struct reader *code, uint64_t address)
{
    uint32_t word;
    if (address % INSTRUCTION_SIZE != 0 ||
        !reader_get(code, address - INSTRUCTION_SIZE, &word, sizeof word))
        return CALL_NONE;
    if (matches(word, bl))
        return CALL_DIRECT;
    return matches(word, blr) || matches(word, blr_authenticated) ? CALL_INDIRECT : CALL_NONE;
}

static bool sigreturn_at(struct reader *code, uint64_t address)
{
    uint64_t words;
    return reader_get(code, address, &words, sizeof words) && words == sigreturn;
}

static bool is_sigreturn(struct reader *code, uint64_t address, bool exact)
{
    return sigreturn_at(code, address) || (exact && sigreturn_at(code, address - INSTRUCTION_SIZE));
}

static uint64_t previous_prologue(struct reader *code, uint64_t before, uint64_t floor)
{
    for (uint64_t address = before; address >= floor + INSTRUCTION_SIZE;) {
        uint32_t word;
        address -= INSTRUCTION_SIZE;
        if (!reader_get(code, address, &word, sizeof word))
            break;
        if (matches(word, stp_any_lr) || matches(word, stp_lr_any) || matches(word, str_lr))
            return address;
    }
    return 0;
}

const struct arch arch_arm64 = {
    .id = JITUNWIND_ARCH_ARM64,
    .native_format = JITUNWIND_ARM64_XDATA,
    .sp = ARM64_SP,
    .fp = ARM64_FP,
    .lr = ARM64_LR,
    .fixed_length = INSTRUCTION_SIZE,
    .syscall_register = ARM64_X8,
    .exit_syscall = SYSCALL_EXIT,
    .callee_saved = ARM64_CALLEE_SAVED,
    .lower = lower_arm64,
    .call_before = call_before,
    .is_sigreturn = is_sigreturn,
    .previous_prologue = previous_prologue,
};
