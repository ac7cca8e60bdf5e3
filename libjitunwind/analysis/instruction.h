/* An instruction of either architecture, reduced to what can move a frame. */
#pragma once

#include "arch/arch.h"

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,   /* to displacement */
    FLOW_BRANCH, /* to displacement, or on */
    FLOW_CALL,   /* to displacement */
    FLOW_CALL_INDIRECT,
    FLOW_RETURN,   /* to via, or to the top of the stack */
    FLOW_INDIRECT, /* to via, or with none to a pointer at a fixed address */
    FLOW_SWITCH,   /* through a table in memory */
    FLOW_SYSCALL,
    FLOW_STOP,
};

enum effect_kind {
    EFFECT_ADD,      /* target = source + immediate */
    EFFECT_COMBINE,  /* target = source + index * immediate */
    EFFECT_SCALE,    /* target = source * immediate, or source * index if there is one */
    EFFECT_CONSTANT, /* target = immediate */
    EFFECT_INSERT,   /* the 16 bits of target from bit number index = immediate */
    EFFECT_LOAD,     /* target = *(source + immediate) */
    EFFECT_STORE,    /* *(source + immediate) = target */
};

/* Any of the registers may be NO_REGISTER, which reads as unknown and ignores writes. */
struct effect {
    uint8_t kind;
    uint8_t target;
    uint8_t source;
    uint8_t index;
    int32_t immediate;
};

enum { MOST_EFFECTS = 3, INSERTED_BITS = 16 };

struct instruction {
    uint8_t length;
    uint8_t flow;
    uint8_t via;
    uint8_t effect_count;
    bool opens_function;  /* it signs the return address, or is a landing pad for calls alone */
    uint32_t clobbered;   /* after the effects, these hold something unknown */
    uint32_t read;        /* some of the registers that it reads; only the quick decoders say */
    int32_t displacement; /* from the instruction's own address */
    struct effect effects[MOST_EFFECTS];
};

enum {
    LONGEST_INSTRUCTION = 15,
    QUICK_DECODE_REACH = 32, /* how far a quick decoder may look, whatever the size */
};

/* The quick decoders know the instructions that make up nearly all code, and are some twenty times
 * as fast as capstone. They fill in an instruction that so far does nothing, or return false. */
bool quick_decode_arm64(const uint8_t *bytes, size_t size, struct instruction *instruction);
bool quick_decode_x64(const uint8_t *bytes, size_t size, struct instruction *instruction);

/* From capstone's decoding at address 0, into an instruction that so far does nothing. */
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
    if (immediate == (int32_t)immediate && instruction->effect_count < MOST_EFFECTS)
        instruction->effects[instruction->effect_count++] =
            (struct effect){(uint8_t)kind, target, source, 0, (int32_t)immediate};
    else if (kind != EFFECT_STORE)
        instruction_clobber(instruction, target);
}

/* For EFFECT_COMBINE, EFFECT_SCALE and EFFECT_INSERT, which stand alone. */
static inline void instruction_add_indexed(struct instruction *instruction, struct effect effect)
{
    instruction->effects[instruction->effect_count++] = effect;
}

static inline void instruction_push(struct instruction *instruction, uint8_t source)
{
    instruction_add(instruction, EFFECT_STORE, source, X64_RSP, -WORD_SIZE);
    instruction_add(instruction, EFFECT_ADD, X64_RSP, X64_RSP, -WORD_SIZE);
}

/* Reads an x86-64 memory operand, and returns the register that stands for it. */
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
