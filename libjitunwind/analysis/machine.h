/* A symbolic machine. It runs instructions without knowing any real values, and expresses each
 * value in terms of the registers and the stack at the start of the run. A register's "first value"
 * is the one that it had then. */
#pragma once

#include "analysis/instruction.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT,
    VALUE_OFFSET,   /* base's first value + number */
    VALUE_LOADED,   /* what was first stored at base's first value + number */
    VALUE_COMPUTED, /* an unknown sum of two registers, such as a jump table's target */
    VALUE_MOVED,    /* a VALUE_LOADED + addend */
    VALUE_REACHED,  /* what was first stored at the address VALUE_LOADED + addend */
    VALUE_ALIGNED,  /* SP after its realignment number `base`, + number */
    VALUE_UNSURE,   /* base's first value, if the calls since then have preserved it */
};

struct value {
    uint8_t kind;
    uint8_t base;
    int16_t addend;
    int32_t number;
};

struct store {
    struct value address;
    struct value value;
};

enum { MAX_STORES = 20 };

struct machine {
    struct value registers[REGISTER_COUNT];
    struct store stores[MAX_STORES];
    uint8_t store_count;
    uint8_t realignments;
    bool has_called;
    bool has_popped;     /* the last change to SP raised it, and no call has followed */
    bool has_restored;   /* a caller's register was loaded from the stack since the last call */
    bool pops_arguments; /* SP was raised by an unknown amount, which its value leaves out */
    struct value last_stored;
    struct value call_sp;   /* SP at the first call */
    struct value switch_sp; /* SP at the last indirect jump */
    struct value left_sp;   /* SP before it was replaced with a value from outside the stack */
};

void machine_start(const struct arch *arch, struct machine *machine);
/* Applies a call's effect on the caller's registers. */
void machine_call(const struct arch *arch, struct machine *machine);
/* Applies all of an instruction except its control flow. */
void machine_execute(const struct arch *arch, struct machine *machine,
                     const struct instruction *instruction);
struct value machine_load(const struct arch *arch, const struct machine *machine,
                          struct value address);

static inline struct value first_value(unsigned number)
{
    return (struct value){VALUE_OFFSET, (uint8_t)number, 0, 0};
}

static inline struct value constant_value(int32_t number)
{
    return (struct value){.kind = VALUE_CONSTANT, .number = number};
}

static inline bool values_equal(struct value a, struct value b)
{
    return a.kind == b.kind && a.base == b.base && a.addend == b.addend && a.number == b.number;
}

static inline bool is_offset_from(struct value value, unsigned base)
{
    return value.kind == VALUE_OFFSET && value.base == base;
}

/* Returns whether a value derives from SP or FP, or from memory that they point to. */
static inline bool is_from_stack(const struct arch *arch, struct value value)
{
    bool has_base = value.kind == VALUE_OFFSET || value.kind == VALUE_LOADED ||
                    value.kind == VALUE_MOVED || value.kind == VALUE_REACHED;
    return has_base && (value.base == arch->sp || value.base == arch->fp);
}

static inline struct value machine_register(const struct machine *machine, uint8_t number)
{
    return number == NO_REGISTER ? (struct value){0} : machine->registers[number];
}
