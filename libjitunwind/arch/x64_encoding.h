/* The few x86-64 encodings that are matched without a disassembler. They come from volume 2 of
 * Intel's manual. */
#pragma once

#include "arch/arch.h"

enum x64_opcode {
    OPCODE_REX = 0x40,  /* the low four bits are W, R, X and B */
    OPCODE_PUSH = 0x50, /* the low three bits are a register */
    OPCODE_POP = 0x58,
    OPCODE_ARITHMETIC_IMM32 = 0x81,
    OPCODE_ARITHMETIC_IMM8 = 0x83,
    OPCODE_NOP = 0x90,
    OPCODE_RET = 0xc3,
    OPCODE_INT3 = 0xcc,
    OPCODE_CALL_REL32 = 0xe8,
    OPCODE_JMP_REL32 = 0xe9,
    OPCODE_JMP_REL8 = 0xeb,
    OPCODE_REP = 0xf3,
    OPCODE_GROUP5 = 0xff,
};

enum {
    REX_MASK = 0xf0,
    REX_W = 8,
    REX_B = 1,
    OPCODE_REGISTER_MASK = 7,
    GROUP5_CALL = 2, /* in ModRM's reg field */
    GROUP5_JMP = 4,
    MODRM_ADD_RSP = 0xc4,
    MODRM_SUB_RSP = 0xec,
    MODRM_JMP_RIP_RELATIVE = 0x25,
    REL8_LENGTH = 2, /* the length of the whole instruction */
    REL32_LENGTH = 5,
};

/* Values of the mod and r/m fields of a ModRM byte. */
enum { MOD_NO_DISPLACEMENT, MOD_DISP8, MOD_DISP32, MOD_REGISTER };
enum { RM_SIB = 4, RM_DISP32 = 5, RM_MASK = 7 };

static inline unsigned modrm_reg(uint8_t modrm)
{
    return (modrm >> 3) & 7U;
}

/* Converts a register's number in an instruction to its DWARF number. */
static inline unsigned x64_register_from_encoding(unsigned encoding)
{
    static const uint8_t low[] = {X64_RAX, X64_RCX, X64_RDX, X64_RBX,
                                  X64_RSP, X64_RBP, X64_RSI, X64_RDI};
    return encoding < sizeof low ? low[encoding] : encoding;
}
