/* The x86-64 byte patterns. They are matched without a disassembler, which cannot search backwards.
 * The encodings are those of volume 2 of Intel's manual. */
#include "analysis/patterns.h"
#include "arch/x64_encoding.h"

enum { SYSCALL_LENGTH = 2, LONGEST_CALL = 7, SCANNED_PER_UNIT = 8 };
enum { FUNCTION_ALIGNMENT = 16, OPCODE_LEAVE = 0xc9 };

/* Returns the length of an instruction that has one opcode byte and this operand. */
static size_t instruction_length(uint8_t modrm, uint8_t sib)
{
    unsigned mod = modrm >> 6;
    if (mod == MOD_REGISTER)
        return 2;
    bool has_sib = (modrm & RM_MASK) == RM_SIB;
    size_t length = has_sib ? 3 : 2;
    if (mod == MOD_DISP8)
        return length + sizeof(int8_t);
    if (mod == MOD_DISP32 || ((has_sib ? sib : modrm) & RM_MASK) == RM_DISP32)
        return length + sizeof(int32_t);
    return length;
}

/* Whether any of the eight bytes before `end` is 0xff, the opcode of an indirect call. */
static bool follows_group5_opcode(const uint8_t *end)
{
    const uint64_t low_bits = 0x0101010101010101;
    const uint64_t high_bits = 0x8080808080808080;
    uint64_t bytes;
    memcpy(&bytes, end - sizeof bytes, sizeof bytes);
    return (~bytes - low_bits) & bytes & high_bits;
}

/* Registering a method asks this about every byte, so the usual answer is found first. */
static enum call_kind call_ending_at(const uint8_t *end)
{
    if (!follows_group5_opcode(end))
        return end[-REL32_LENGTH] == OPCODE_CALL_REL32 ? CALL_DIRECT : CALL_NONE;
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        const uint8_t *bytes = end - length;
        if (length == REL32_LENGTH && bytes[0] == OPCODE_CALL_REL32)
            return CALL_DIRECT;
        if (bytes[0] == OPCODE_GROUP5 && modrm_reg(bytes[1]) == GROUP5_CALL &&
            instruction_length(bytes[1], length > 2 ? bytes[2] : 0) == length)
            return CALL_INDIRECT;
    }
    return CALL_NONE;
}

static bool is_sigreturn(struct reader *code, uint64_t address, bool exact)
{
    /* mov $15, %rax; syscall */
    static const uint8_t stub[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint8_t bytes[sizeof stub];
    if (reader_get(code, address, bytes, sizeof bytes) && memcmp(bytes, stub, sizeof stub) == 0)
        return true;
    return exact && reader_get(code, address + SYSCALL_LENGTH - sizeof stub, bytes, sizeof bytes) &&
           memcmp(bytes, stub, sizeof stub) == 0;
}

static bool is_goroutine_root(struct reader *code, uint64_t address)
{
    uint8_t bytes[1 + REL32_LENGTH + 2];
    return reader_get(code, address - 1, bytes, sizeof bytes) && bytes[0] == OPCODE_NOP &&
           bytes[1] == OPCODE_CALL_REL32 && bytes[1 + REL32_LENGTH] == OPCODE_NOP &&
           bytes[2 + REL32_LENGTH] == OPCODE_INT3;
}

static bool is_fiber_root(struct reader *code, uint64_t address)
{
    /* The stub starts with: mov rsp, rbx; mov rdi, [rsp]; test rdi, rdi; je. Two calls follow. */
    static const uint8_t stub[] = {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c,
                                   0x24, 0x48, 0x85, 0xff, 0x74};
    enum { LENGTH = 25 };
    uint8_t bytes[LENGTH + sizeof stub];
    if (!reader_get(code, address - LENGTH, bytes, sizeof bytes))
        return false;
    for (size_t at = 0; at <= LENGTH; at++) {
        if (bytes[at + 2] == stub[2] && memcmp(bytes + at, stub, sizeof stub) == 0)
            return true;
    }
    return false;
}

/* Returns whether the preceding bytes could be the last instruction of a function. */
static bool follows_function(const uint8_t *at)
{
    return at[-1] == OPCODE_RET || at[-1] == OPCODE_INT3 || at[-1] == OPCODE_NOP ||
           at[-REL8_LENGTH] == OPCODE_JMP_REL8 || at[-REL32_LENGTH] == OPCODE_JMP_REL32 ||
           at[-REL32_LENGTH] == OPCODE_CALL_REL32 ||
           (at[-2] == OPCODE_GROUP5 && modrm_reg(at[-1]) == GROUP5_JMP);
}

/* The opcode of ret is also a ModRM byte that names rbx. In that role it follows an opcode whose
 * low bit is set, so the byte before it tells the two apart. */
static bool follows_return(const uint8_t *at)
{
    return at[-1] == OPCODE_RET &&
           (at[-2] % 2 == 0 || (at[-2] & ~OPCODE_REGISTER_MASK) == OPCODE_POP ||
            at[-2] == OPCODE_LEAVE);
}

static bool opens_frame(const uint8_t *at)
{
    enum { LOW_PUSHES = 1 << 3 | 1 << 5, HIGH_PUSHES = 0xf0 }; /* rbx and rbp; r12 to r15 */
    bool is_high = at[0] == (OPCODE_REX | REX_B);
    if ((at[is_high] & ~OPCODE_REGISTER_MASK) == OPCODE_PUSH)
        return (is_high ? HIGH_PUSHES : LOW_PUSHES) >> (at[is_high] & OPCODE_REGISTER_MASK) & 1;
    return at[0] == (OPCODE_REX | REX_W) && at[2] == MODRM_SUB_RSP &&
           (at[1] == OPCODE_ARITHMETIC_IMM8 || at[1] == OPCODE_ARITHMETIC_IMM32);
}

static uint64_t previous_prologue(struct reader *code, uint64_t before, uint64_t floor)
{
    for (uint64_t address = before - 1; address > floor; address--) {
        uint8_t copy[REL32_LENGTH + 4];
        const uint8_t *bytes;
        if (reader_run(code, address - REL32_LENGTH, &bytes) < sizeof copy)
            bytes = reader_get(code, address - REL32_LENGTH, copy, sizeof copy) ? copy : NULL;
        if (!bytes || (address % SCANNED_PER_UNIT == 0 && !budget_spend(code->budget, 1)))
            break;
        /* A long no-op, as used for padding, ends in a zero byte. The aligned function after it may
         * run a few instructions before its prologue. */
        const uint8_t *at = bytes + REL32_LENGTH;
        if (address % FUNCTION_ALIGNMENT == 0
                ? follows_function(at) || at[-1] == 0
                : follows_return(at) || (opens_frame(at) && follows_function(at)))
            return address;
    }
    return 0;
}

static bool follows_pop(struct reader *code, uint64_t address)
{
    enum { POP_RBX = OPCODE_POP + 3 };
    uint8_t byte;
    return reader_get(code, address - 1, &byte, 1) && byte >= POP_RBX &&
           byte <= OPCODE_POP + OPCODE_REGISTER_MASK;
}

const struct patterns patterns_x64 = {
    .quick_decode = quick_decode_x64,
    .lower = lower_x64,
    .call_ending_at = call_ending_at,
    .is_sigreturn = is_sigreturn,
    .is_goroutine_root = is_goroutine_root,
    .is_fiber_root = is_fiber_root,
    .follows_pop = follows_pop,
    .previous_prologue = previous_prologue,
};
