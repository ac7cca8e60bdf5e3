#include "agent/runtimes/clr/source/il_calls.h"

#include <limits.h>

enum { FORMAT_BITS = 2, TINY_FORMAT = 2, FAT_SIZE_SHIFT = 12, FAT_CODE_SIZE = 4 };
enum { CALL = 0x28, CALLI = 0x29, SWITCH = 0x45, CALLVIRT = 0x6f, NEWOBJ = 0x73, PREFIX = 0xfe };

/* The ranges of opcodes that have an operand, and its size. A switch's targets follow its count. */
static const struct operand {
    uint16_t first;
    uint16_t last;
    uint8_t size;
} operands[] = {
    {0x0e, 0x13, 1},     /* ldarg.s to stloc.s */
    {0x1f, 0x1f, 1},     /* ldc.i4.s */
    {0x20, 0x20, 4},     /* ldc.i4 */
    {0x21, 0x21, 8},     /* ldc.i8 */
    {0x22, 0x22, 4},     /* ldc.r4 */
    {0x23, 0x23, 8},     /* ldc.r8 */
    {0x27, 0x29, 4},     /* jmp, call, calli */
    {0x2b, 0x37, 1},     /* short branches */
    {0x38, 0x45, 4},     /* long branches, switch */
    {0x6f, 0x75, 4},     /* callvirt to isinst */
    {0x79, 0x79, 4},     /* unbox */
    {0x7b, 0x81, 4},     /* ldfld to stobj */
    {0x8c, 0x8d, 4},     /* box, newarr */
    {0x8f, 0x8f, 4},     /* ldelema */
    {0xa3, 0xa5, 4},     /* ldelem, stelem, unbox.any */
    {0xc2, 0xc2, 4},     /* refanyval */
    {0xc6, 0xc6, 4},     /* mkrefany */
    {0xd0, 0xd0, 4},     /* ldtoken */
    {0xdd, 0xdd, 4},     /* leave */
    {0xde, 0xde, 1},     /* leave.s */
    {0xfe06, 0xfe07, 4}, /* ldftn, ldvirtftn */
    {0xfe09, 0xfe0e, 2}, /* ldarg to stloc */
    {0xfe12, 0xfe12, 1}, /* unaligned. */
    {0xfe15, 0xfe16, 4}, /* initobj, constrained. */
    {0xfe19, 0xfe19, 1}, /* no. */
    {0xfe1c, 0xfe1c, 4}, /* sizeof */
};

static size_t operand_size(uint64_t opcode)
{
    for (size_t i = 0; i < sizeof operands / sizeof *operands && operands[i].first <= opcode; i++) {
        if (opcode <= operands[i].last)
            return operands[i].size;
    }
    return 0;
}

static struct span code_of(struct span body)
{
    uint64_t first = span_number(body, 0, 1);
    if (first % (1U << FORMAT_BITS) == TINY_FORMAT)
        return span_part(body, 1, first >> FORMAT_BITS);
    return span_part(body, (span_u16(body, 0) >> FAT_SIZE_SHIFT) * sizeof(uint32_t),
                     span_u32(body, FAT_CODE_SIZE));
}

/* An explicit implementation has its interface's name in front. */
static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* A virtual call, or one into another module, is matched by name, since the method that runs may
 * override the one that the token refers to. */
static void note_call(struct il_calls *calls, const struct assembly_tables *assembly,
                      uint64_t opcode, uint32_t token, uint32_t offset, struct il_callee callee)
{
    token = assembly_generic_method(assembly, token);
    const char *name = assembly_member_name(assembly, token);
    bool is_exact = opcode != CALLVIRT && token >> METADATA_TABLE_SHIFT == TABLE_METHOD_DEF &&
                    !assembly_is_virtual(assembly, token & METADATA_ROW_MASK);
    if (is_exact ? token == callee.token : strcmp(last_part(name), last_part(callee.name)) == 0) {
        calls->count++;
        calls->offset = offset;
    } else {
        calls->has_others |= !*name || (opcode == CALLVIRT && strcmp(name, "Invoke") == 0);
    }
}

struct il_calls il_calls_find(struct span body, const struct assembly_tables *assembly,
                              struct il_callee callee)
{
    struct il_calls calls = {0};
    struct span code = code_of(body);
    for (uint64_t at = 0; at < code.size;) {
        uint32_t offset = (uint32_t)at;
        uint64_t opcode = code.bytes[at++];
        if (opcode == PREFIX)
            opcode = opcode << CHAR_BIT | span_number(code, at++, 1);
        if (opcode == CALL || opcode == CALLVIRT || opcode == NEWOBJ)
            note_call(&calls, assembly, opcode, span_u32(code, at), offset, callee);
        calls.has_others |= opcode == CALLI;
        at += operand_size(opcode) + (opcode == SWITCH ? span_u32(code, at) * sizeof(uint32_t) : 0);
    }
    return calls;
}
