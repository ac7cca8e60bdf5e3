/* An instruction of either architecture, reduced to what matters for unwinding: its control flow,
 * and its effects on the general registers and the stack. */
#pragma once

#include "arch/arch.h"

struct cs_insn;

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,   /* jumps by displacement */
    FLOW_BRANCH, /* jumps by displacement, or falls through */
    FLOW_CALL,   /* calls the code at displacement */
    FLOW_CALL_INDIRECT,
    FLOW_RETURN,   /* returns to register via, or to the address on top of the stack */
    FLOW_INDIRECT, /* jumps to register via; without one, through a pointer at a fixed address */
    FLOW_SWITCH,   /* jumps through an indexed table in memory */
    FLOW_SYSCALL,
    FLOW_STOP,
};

enum effect_kind {
    EFFECT_ADD,      /* target = source + immediate */
    EFFECT_COMBINE,  /* target = source + index * immediate */
    EFFECT_SCALE,    /* target = source * immediate, or source * index if there is one */
    EFFECT_CONSTANT, /* target = immediate */
    EFFECT_INSERT,   /* the 16 bits of target that start at bit `index` = immediate */
    EFFECT_LOAD,     /* target = *(source + immediate) */
    EFFECT_STORE,    /* *(source + immediate) = target */
};

/* Any of the registers may be NO_REGISTER. Reading that gives an unknown value, and writing it does
 * nothing. */
struct effect {
    uint8_t kind;
    uint8_t target;
    uint8_t source;
    uint8_t index;
    int32_t immediate;
};

enum { MAX_EFFECTS = 3, INSERTED_BITS = 16 };

struct instruction {
    uint8_t length;
    uint8_t flow;
    uint8_t via;
    uint8_t effect_count;
    /* It signs the return address, or is a BTI landing pad for calls only. */
    bool opens_function;
    uint32_t clobbered; /* the registers that hold an unknown value after the effects */
    uint32_t read;      /* some of the registers that it reads; only the quick decoders set this */
    int32_t displacement; /* relative to the instruction's own address */
    struct effect effects[MAX_EFFECTS];
};

enum {
    LONGEST_INSTRUCTION = 15,
    QUICK_DECODE_PADDING = 32, /* a quick decoder may read this many bytes, whatever size is */
};

/* The quick decoders know the instructions that make up nearly all code, and are about twenty times
 * as fast as capstone. They fill in an instruction that starts out empty, or return false. */
bool quick_decode_arm64(const uint8_t *bytes, size_t size, struct instruction *instruction);
bool quick_decode_x64(const uint8_t *bytes, size_t size, struct instruction *instruction);

/* These convert ("lower") what capstone has decoded, as if at address 0, into an instruction that
 * starts out empty. */
void lower_arm64(const struct cs_insn *decoded, struct instruction *instruction);
void lower_x64(const struct cs_insn *decoded, struct instruction *instruction);

static inline void instruction_clobber(struct instruction *instruction, uint8_t number)
{
    if (number != NO_REGISTER)
        instruction->clobbered |= BIT(number);
}

/* The registers that it changes. */
static inline uint32_t instruction_writes(const struct instruction *instruction)
{
    uint32_t written = instruction->clobbered;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct effect effect = instruction->effects[i];
        written |=
            effect.kind == EFFECT_STORE || effect.target == NO_REGISTER ? 0 : BIT(effect.target);
    }
    return written;
}

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
                                   uint8_t target, uint8_t source, int64_t immediate)
{
    if (immediate == (int32_t)immediate && instruction->effect_count < MAX_EFFECTS)
        instruction->effects[instruction->effect_count++] =
            (struct effect){(uint8_t)kind, target, source, 0, (int32_t)immediate};
    else if (kind != EFFECT_STORE)
        instruction_clobber(instruction, target);
}

/* Adds an EFFECT_COMBINE, EFFECT_SCALE or EFFECT_INSERT, which is always an instruction's only
 * effect. */
static inline void instruction_add_indexed(struct instruction *instruction, struct effect effect)
{
    instruction->effects[instruction->effect_count++] = effect;
}

static inline void instruction_push(struct instruction *instruction, uint8_t source)
{
    instruction_add(instruction, EFFECT_STORE, source, X64_RSP, -WORD_SIZE);
    instruction_add(instruction, EFFECT_ADD, X64_RSP, X64_RSP, -WORD_SIZE);
}

/* Adds the load of an x86-64 memory operand, and returns the pseudo-register that holds it. */
static inline uint8_t instruction_fetch(struct instruction *instruction, uint8_t base,
                                        int64_t offset)
{
    if (base == NO_REGISTER)
        return NO_REGISTER;
    instruction_add(instruction, EFFECT_LOAD, X64_OPERAND, base, offset);
    return X64_OPERAND;
}

static inline void instruction_pop(struct instruction *instruction, uint8_t target)
{
    instruction_add(instruction, EFFECT_LOAD, target, X64_RSP, 0);
    instruction_add(instruction, EFFECT_ADD, X64_RSP, X64_RSP, WORD_SIZE);
}
