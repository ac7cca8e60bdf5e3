/* Stubs are copied from src/coreclr/vm/ARCH/thunktemplates.S of dotnet/runtime, or are put together
 * by StubLinkerCPU there. */
#include "agent/runtimes/clr/work/machine_code.h"

#include <string.h>

enum { LONGEST_STUB = 64, AROUND_STUB = 2 * LONGEST_STUB, LONGEST_PROLOG = 96 };

/* Code is in hexadecimal, in the order of memory, with a dot for a digit that varies. A star stands
 * for any number of moves between registers, which shift the arguments. */
struct template
{
    const char *kind;
    const char *code;
};

// clang-format off
#define X64_MOVE "4.8..."
#define X64_JUMP "ff25........"                   /* jmp [rip + n] */
#define X64_LOAD_R10 "4c8b15........"             /* mov r10, [rip + n] */
#define X64_CONSTANT "4.b................."       /* mov register, n */
#define X64_JUMP_FAR "48b8................ffe0"   /* mov rax, n; jmp rax */
#define X64_UNBOX "4883c708"                      /* add rdi, 8 */
static const struct template x64_templates[] = {
    {"precode", X64_JUMP X64_LOAD_R10 X64_JUMP},
    {"precode", X64_LOAD_R10 X64_JUMP},
    /* mov rax, [rip + n]; dec word [rax]; je */
    {"call counting", "488b05........66ff087406" X64_JUMP X64_JUMP},
    /* mov r10, [r11 + n]; add r11, n; jmp r10 */
    {"delegate", "*4d8b53..4983c3..4.ffe2"},
    /* mov register, [rdi] */
    {"unboxing", "*4.8b.7" X64_UNBOX X64_JUMP_FAR},
    {"unboxing", X64_UNBOX X64_JUMP_FAR},
    {"instantiating", "*" X64_CONSTANT X64_JUMP_FAR},
    {NULL, NULL},
};

#define ARM64_MOVE "e.03..aa"
#define ARM64_LOAD(x) "." x "....58"              /* ldr from a literal, given the register's last digit */
#define ARM64_BR_X9 "20011fd6"
#define ARM64_BR_X10 "40011fd6"
#define ARM64_BR_X11 "60011fd6"
#define ARM64_BR_X16 "00021fd6"
#define ARM64_DMB_ISHLD "bf3903d5"
#define ARM64_CONSTANT "......d2......f2......f2" /* movz; movk; movk */
#define ARM64_UNBOX "00200091"                    /* add x0, x0, #8 */
#define ARM64_FIXUP ARM64_LOAD("c") ARM64_LOAD("b") ARM64_BR_X11
static const struct template arm64_templates[] = {
    {"precode", ARM64_LOAD("b") ARM64_BR_X11 ARM64_FIXUP},
    {"precode", ARM64_LOAD("b") ARM64_BR_X11 ARM64_DMB_ISHLD ARM64_FIXUP},
    {"precode", ARM64_LOAD("a") ARM64_LOAD("c") ARM64_BR_X10},
    /* ldrh w10, [x9]; subs w10, w10, #1; strh w10, [x9]; b.eq */
    {"call counting", ARM64_LOAD("9") "2a0140794a0500712a01007960000054" ARM64_LOAD("9") ARM64_BR_X9
                      ARM64_LOAD("a") ARM64_BR_X10},
    /* ldr x16, [x0, #n]; add x11, x0, #n */
    {"delegate", "10..40f90b..0091*" ARM64_BR_X16},
    /* ldr register, [x0] */
    {"unboxing", "*0.0040f9" ARM64_UNBOX ARM64_LOAD("0") ARM64_BR_X16},
    {"unboxing", ARM64_UNBOX ARM64_LOAD("0") ARM64_BR_X16},
    {"instantiating", "*" ARM64_CONSTANT ARM64_LOAD("0") ARM64_BR_X16},
    {NULL, NULL},
};
// clang-format on

static bool is_digit_of(char pattern, unsigned digit)
{
    return pattern == '.' || pattern == "0123456789abcdef"[digit];
}

/* Returns how many bytes the code takes up to its first star or its end, or 0 if they differ. */
static size_t match_piece(const char *code, const uint8_t *bytes, size_t size)
{
    size_t length = strcspn(code, "*") / 2;
    for (size_t i = 0; i < length; i++) {
        if (i == size || !is_digit_of(code[2 * i], bytes[i] / 16U) ||
            !is_digit_of(code[2 * i + 1], bytes[i] % 16U))
            return 0;
    }
    return length;
}

/* Returns how many bytes the code takes, or 0 if they differ. */
static size_t match(const char *code, const char *move, const uint8_t *bytes, size_t size)
{
    const char *star = strchr(code, '*');
    size_t at = match_piece(code, bytes, size);
    if (!star || (at == 0 && star > code))
        return at;
    for (;;) {
        size_t rest = match_piece(star + 1, bytes + at, size - at);
        size_t skipped = match_piece(move, bytes + at, size - at);
        if (rest || !skipped)
            return rest ? at + rest : 0;
        at += skipped;
    }
}

/* A part that lies in an unreadable page is left as it was. */
static void read_around(peek_function *peek, uint64_t address, uint8_t bytes[AROUND_STUB])
{
    uint64_t start = address - LONGEST_STUB;
    size_t in_first_page = SMALLEST_PAGE - start % SMALLEST_PAGE;
    size_t size = AROUND_STUB;
    peek(start, bytes, in_first_page < size ? in_first_page : size);
    if (in_first_page < size)
        peek(start + in_first_page, bytes + in_first_page, size - in_first_page);
}

const char *machine_code_stub_kind(peek_function *peek, enum jitunwind_arch arch, uint64_t address)
{
    bool is_arm64 = arch == JITUNWIND_ARCH_ARM64;
    const char *move = is_arm64 ? ARM64_MOVE : X64_MOVE;
    uint8_t bytes[AROUND_STUB] = {0};
    read_around(peek, address, bytes);
    for (const struct template *each = is_arm64 ? arm64_templates : x64_templates; each->kind;
         each++) {
        for (size_t start = 0; start <= LONGEST_STUB; start++) {
            if (start + match(each->code, move, bytes + start, sizeof bytes - start) > LONGEST_STUB)
                return each->kind;
        }
    }
    return NULL;
}

/* These are from PROLOG_WITH_TRANSITION_BLOCK. */
#define X64_PUSH_ARGUMENTS "4151415051525657" /* push r9, r8, rcx, rdx, rsi and rdi */
#define ARM64_STORE_LAST_ARGUMENTS "e61f0.ad" /* stp q6, q7, [sp, #n] */

bool machine_code_saves_arguments(enum jitunwind_arch arch, const struct function_code *function)
{
    bool is_arm64 = arch == JITUNWIND_ARCH_ARM64;
    const char *code = is_arm64 ? ARM64_STORE_LAST_ARGUMENTS : X64_PUSH_ARGUMENTS;
    for (size_t at = 0; at < function->size && at < LONGEST_PROLOG; at++) {
        if (match_piece(code, function->bytes + at, function->size - at))
            return true;
    }
    return false;
}

/* The encodings are in the Arm Architecture Reference Manual, section C4.1. */
#define ARM64_B_MASK 0xfc000000
#define ARM64_B 0x14000000 /* with a distance in bits 0 to 25 */
#define ARM64_B_COND_MASK 0xff000010
#define ARM64_B_COND 0x54000000 /* with a distance in bits 5 to 23 */
#define X64_JMP 0xe9

static uint64_t arm64_jump_target(uint64_t address, uint32_t word)
{
    if (address % sizeof word != 0)
        return 0;
    if ((word & ARM64_B_MASK) == ARM64_B)
        return address + (uint64_t)((int32_t)(word << 6) >> 6) * sizeof word;
    if ((word & ARM64_B_COND_MASK) == ARM64_B_COND)
        return address + (uint64_t)((int32_t)(word << 8) >> 13) * sizeof word;
    return 0;
}

uint64_t machine_code_jump_target(enum jitunwind_arch arch, const struct function_code *function,
                                  size_t offset)
{
    uint64_t address = function->start + offset;
    size_t opcode_size = arch == JITUNWIND_ARCH_X64;
    uint32_t word;
    if (offset + opcode_size + sizeof word > function->size)
        return 0;
    memcpy(&word, function->bytes + offset + opcode_size, sizeof word);
    if (arch == JITUNWIND_ARCH_ARM64)
        return arm64_jump_target(address, word);
    return function->bytes[offset] == X64_JMP
               ? address + opcode_size + sizeof word + (uint64_t)(int32_t)word
               : 0;
}
