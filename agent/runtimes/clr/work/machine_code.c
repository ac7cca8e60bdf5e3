/* The stubs' templates are in src/coreclr/vm/ARCH/thunktemplates.S of dotnet/runtime. */
#include "agent/runtimes/clr/work/machine_code.h"

#include <string.h>

enum { LONGEST_TEMPLATE = 48, LONGEST_PROLOG = 96 };

/* Code is in hexadecimal, in the order of memory, with a dot for a digit that varies. */
struct template
{
    const char *kind;
    const char *code;
};

#define X64_JUMP "ff25........"       /* jmp [rip + n] */
#define X64_LOAD_R10 "4c8b15........" /* mov r10, [rip + n] */
static const struct template x64_templates[] = {
    {"precode", X64_JUMP X64_LOAD_R10 X64_JUMP},
    {"precode", X64_LOAD_R10 X64_JUMP},
    /* mov rax, [rip + n]; dec word [rax]; je */
    {"call counting", "488b05........66ff087406" X64_JUMP X64_JUMP},
    {NULL, NULL},
};

#define ARM64_LOAD(x) "." x "....58" /* ldr from a literal, given the register's last digit */
#define ARM64_BR_X9 "20011fd6"
#define ARM64_BR_X10 "40011fd6"
#define ARM64_BR_X11 "60011fd6"
#define ARM64_DMB_ISHLD "bf3903d5"
#define ARM64_FIXUP ARM64_LOAD("c") ARM64_LOAD("b") ARM64_BR_X11
static const struct template arm64_templates[] = {
    {"precode", ARM64_LOAD("b") ARM64_BR_X11 ARM64_FIXUP},
    {"precode", ARM64_LOAD("b") ARM64_BR_X11 ARM64_DMB_ISHLD ARM64_FIXUP},
    {"precode", ARM64_LOAD("a") ARM64_LOAD("c") ARM64_BR_X10},
    /* ldrh w10, [x9]; subs w10, w10, #1; strh w10, [x9]; b.eq */
    {"call counting", ARM64_LOAD("9") "2a0140794a0500712a01007960000054" ARM64_LOAD("9")
                          ARM64_BR_X9 ARM64_LOAD("a") ARM64_BR_X10},
    {NULL, NULL},
};

static bool matches(const char *code, const uint8_t *bytes)
{
    for (size_t i = 0; code[i]; i++) {
        unsigned digit = i % 2 ? bytes[i / 2] % 16U : bytes[i / 2] / 16U;
        if (code[i] != '.' && code[i] != "0123456789abcdef"[digit])
            return false;
    }
    return true;
}

/* A part that lies in an unreadable page is left as it was. */
static void read_around(peek_function *peek, uint64_t address, uint8_t bytes[2 * LONGEST_TEMPLATE])
{
    uint64_t start = address - LONGEST_TEMPLATE;
    size_t in_first_page = SMALLEST_PAGE - start % SMALLEST_PAGE;
    size_t size = 2 * (size_t)LONGEST_TEMPLATE;
    peek(start, bytes, in_first_page < size ? in_first_page : size);
    if (in_first_page < size)
        peek(start + in_first_page, bytes + in_first_page, size - in_first_page);
}

const char *machine_code_stub_kind(peek_function *peek, enum jitunwind_arch arch, uint64_t address)
{
    uint8_t bytes[2 * LONGEST_TEMPLATE] = {0};
    read_around(peek, address, bytes);
    const struct template *each = arch == JITUNWIND_ARCH_ARM64 ? arm64_templates : x64_templates;
    for (; each->kind; each++) {
        for (size_t offset = 0; offset < strlen(each->code) / 2; offset++) {
            if (matches(each->code, bytes + LONGEST_TEMPLATE - offset))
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
    for (size_t at = 0; at + strlen(code) / 2 <= function->size && at < LONGEST_PROLOG;
         at += is_arm64 ? sizeof(uint32_t) : 1) {
        if (matches(code, function->bytes + at))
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
