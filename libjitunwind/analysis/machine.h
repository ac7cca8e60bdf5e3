/* Running instructions symbolically: each value is put in terms of the registers and the stack as
 * they were where the run began. */
#pragma once

#include "analysis/instruction.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT,
    VALUE_OFFSET,   /* base's first value + number */
    VALUE_LOADED,   /* what first lay at that address */
    VALUE_COMPUTED, /* an unknown sum of two registers, as a jump table's target is */
    VALUE_MOVED,    /* a loaded value + addend */
    VALUE_REACHED,  /* what first lay at the address that is a loaded value + addend */
    VALUE_ALIGNED,  /* SP as it was after it was realigned for the base'th time + number */
    VALUE_UNSURE,   /* base's first value, provided that the calls since have left it alone */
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
    bool has_popped;     /* the stack pointer last moved up, and no call came after */
    bool has_restored;   /* since the last call, it has loaded a caller's register from the stack */
    bool pops_arguments; /* it has raised SP by an unknown amount, which is not counted */
    struct value last_stored;
    struct value call_sp;   /* at the first call */
    struct value switch_sp; /* at the last switch */
    struct value left_sp;   /* before SP was replaced with something that is not from the stack */
};

void machine_start(const struct arch *arch, struct machine *machine);
/* A call's effect on the caller. */
void machine_call(const struct arch *arch, struct machine *machine);
/* Everything but the instruction's flow. */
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

/* Whether a value comes from SP or FP, or from what they point to. */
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
