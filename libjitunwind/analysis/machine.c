#include "analysis/machine.h"

#include "formats/rule.h"

static const struct value unknown;

void machine_start(const struct arch *arch, struct machine *machine)
{
    *machine = (struct machine){0};
    unsigned count = arch->call_push ? X64_RETURN_COLUMN : REGISTER_COUNT;
    for (unsigned number = 0; number < count; number++)
        machine->registers[number] = first_value(number);
}

static void clobber(struct machine *machine, uint32_t mask)
{
    for (; mask; mask &= mask - 1)
        machine->registers[lowest_bit(mask)] = unknown;
}

void machine_call(const struct arch *arch, struct machine *machine)
{
    if (!machine->has_called)
        machine->call_sp = machine->registers[arch->sp];
    machine->has_called = true;
    machine->has_popped = machine->has_restored = false;
    machine->last_stored = unknown;
    /* A call follows, so the unknown amount was not arguments after all. */
    if (machine->pops_arguments)
        machine->registers[arch->sp] = unknown;
    machine->pops_arguments = false;
    uint32_t kept = arch->callee_saved | BIT(arch->sp) | (arch->call_push ? 0 : BIT(ARM64_X18));
    for (uint32_t rest = ~kept; rest; rest &= rest - 1) {
        struct value *value = &machine->registers[lowest_bit(rest)];
        bool is_first =
            (value->kind == VALUE_OFFSET && value->number == 0) || value->kind == VALUE_UNSURE;
        *value = is_first && lowest_bit(rest) != arch->lr
                     ? (struct value){.kind = VALUE_UNSURE, .base = value->base}
                     : unknown;
    }
}

static struct value plus(struct value value, int64_t amount)
{
    if (amount == 0)
        return value;
    if (value.kind == VALUE_LOADED || value.kind == VALUE_MOVED) {
        int64_t addend = value.addend + amount;
        return addend != (int16_t)addend
                   ? unknown
                   : (struct value){addend ? VALUE_MOVED : VALUE_LOADED, value.base,
                                    (int16_t)addend, value.number};
    }
    int64_t sum = value.number + amount;
    if ((value.kind != VALUE_OFFSET && value.kind != VALUE_CONSTANT &&
         value.kind != VALUE_ALIGNED) ||
        !offset_is_sane(sum))
        return unknown;
    return (struct value){value.kind, value.base, 0, (int32_t)sum};
}

static struct value combine(struct value source, struct value index, int32_t scale)
{
    if (index.kind == VALUE_CONSTANT)
        return plus(source, (int64_t)index.number * scale);
    return (struct value){.kind = VALUE_COMPUTED};
}

static struct value multiply(struct value one, struct value other)
{
    int64_t product = (int64_t)one.number * other.number;
    bool is_known = one.kind == VALUE_CONSTANT && other.kind == VALUE_CONSTANT;
    return is_known && offset_is_sane(product) ? constant_value((int32_t)product) : unknown;
}

static struct value insert(struct value value, unsigned position, int32_t bits)
{
    uint64_t others = (uint64_t)(int64_t)value.number & ~((uint64_t)UINT16_MAX << position);
    int64_t result = (int64_t)(others | (uint64_t)bits << position);
    if (value.kind != VALUE_CONSTANT || result != (int32_t)result)
        return unknown;
    return constant_value((int32_t)result);
}

static bool is_stack_address(const struct arch *arch, struct value address)
{
    return is_offset_from(address, arch->sp) || is_offset_from(address, arch->fp) ||
           address.kind == VALUE_ALIGNED;
}

struct value machine_load(const struct arch *arch, const struct machine *machine,
                          struct value address)
{
    if (address.kind == VALUE_LOADED || address.kind == VALUE_MOVED)
        return (struct value){VALUE_REACHED, address.base, address.addend, address.number};
    if (address.kind != VALUE_OFFSET && address.kind != VALUE_ALIGNED)
        return unknown;
    for (unsigned i = 0; i < machine->store_count; i++) {
        if (values_equal(machine->stores[i].address, address))
            return machine->stores[i].value;
    }
    /* Memory below the first SP was written during the run, so it has no first value. */
    if (address.kind == VALUE_ALIGNED || (address.base == arch->sp && address.number < 0))
        return unknown;
    return (struct value){VALUE_LOADED, address.base, 0, address.number};
}

/* Returns whether a value can be part of the caller's state. Such stores are kept when the table is
 * full. */
static bool matters(const struct arch *arch, struct value value)
{
    return value.kind == VALUE_OFFSET && value.number == 0 &&
           (value.base == arch->lr || (BIT(value.base) & (arch->callee_saved | BIT(arch->sp))));
}

static void store(const struct arch *arch, struct machine *machine, struct value address,
                  struct value value)
{
    bool is_followed = (!arch->call_push && values_equal(value, first_value(arch->lr))) ||
                       (arch->spills_sp && is_offset_from(value, arch->sp));
    /* SP may have been set from another register, as V8 does before it pushes a return address. */
    struct value sp = machine->registers[arch->sp];
    bool is_through_sp = sp.kind == VALUE_OFFSET && is_offset_from(address, sp.base);
    if (!is_stack_address(arch, address) && !is_through_sp &&
        !(is_followed && address.kind == VALUE_OFFSET))
        return;
    unsigned place = 0;
    while (place < machine->store_count && !values_equal(machine->stores[place].address, address))
        place++;
    if (place == MAX_STORES) {
        for (place = 0; place < MAX_STORES && matters(arch, machine->stores[place].value);)
            place++;
        if (place == MAX_STORES || !matters(arch, value))
            return;
    }
    if (place == machine->store_count)
        machine->store_count++;
    machine->stores[place] = (struct store){address, value};
}

static bool pops_shadow_stack(const struct arch *arch, struct effect effect)
{
    return effect.kind == EFFECT_LOAD && effect.target == arch->lr && effect.source == ARM64_X18 &&
           effect.immediate == -WORD_SIZE;
}

/* A function that pops its return address from the shadow call stack also has a copy in its frame
 * record. The copy is preferred, because x18 is not always known, for example in a caller's
 * frame. */
static struct value pop_shadow_stack(const struct arch *arch, const struct machine *machine,
                                     struct value popped)
{
    struct value copy = machine->registers[arch->lr];
    if (popped.kind == VALUE_OFFSET || (copy.kind == VALUE_LOADED && is_from_stack(arch, copy)))
        return popped.kind == VALUE_OFFSET ? popped : copy;
    copy = machine->registers[arch->fp];
    copy.number += WORD_SIZE;
    return copy.kind == VALUE_LOADED && is_from_stack(arch, copy) ? copy : popped;
}

static struct value result_of(const struct arch *arch, const struct machine *machine,
                              struct effect effect)
{
    struct value source = machine_register(machine, effect.source);
    switch (effect.kind) {
    case EFFECT_ADD:
        return plus(source, effect.immediate);
    case EFFECT_COMBINE:
        return combine(source, machine_register(machine, effect.index), effect.immediate);
    case EFFECT_CONSTANT:
        return constant_value(effect.immediate);
    case EFFECT_SCALE:
        return multiply(source, effect.index == NO_REGISTER ? constant_value(effect.immediate)
                                                            : machine->registers[effect.index]);
    case EFFECT_INSERT:
        return insert(source, effect.index, effect.immediate);
    default:
        break;
    }
    struct value loaded = machine_load(arch, machine, plus(source, effect.immediate));
    return pops_shadow_stack(arch, effect) ? pop_shadow_stack(arch, machine, loaded) : loaded;
}

/* Recognises the popping of a variable number of arguments, as a JavaScript function does before it
 * returns. */
static bool pops_arguments(const struct arch *arch, const struct machine *machine,
                           struct effect effect)
{
    return effect.kind == EFFECT_COMBINE && effect.target == arch->sp &&
           effect.source == arch->sp && effect.immediate > 0 &&
           machine_register(machine, effect.index).kind != VALUE_CONSTANT;
}

static bool restores(const struct arch *arch, struct effect effect)
{
    bool is_callers = effect.target == arch->lr || BIT(effect.target) & arch->callee_saved;
    return effect.kind == EFFECT_LOAD && is_callers &&
           (effect.source == arch->sp || pops_shadow_stack(arch, effect));
}

void machine_execute(const struct arch *arch, struct machine *machine,
                     const struct instruction *instruction)
{
    struct value before = machine->registers[arch->sp];
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        struct effect effect = instruction->effects[i];
        if (effect.kind == EFFECT_STORE) {
            machine->last_stored = machine_register(machine, effect.target);
            store(arch, machine, plus(machine_register(machine, effect.source), effect.immediate),
                  machine->last_stored);
        } else if (pops_arguments(arch, machine, effect)) {
            machine->pops_arguments = true;
        } else if (effect.target != NO_REGISTER) {
            machine->registers[effect.target] = result_of(arch, machine, effect);
            machine->has_restored |= restores(arch, effect);
        }
    }
    clobber(machine, instruction->clobbered);
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): SP is a real register */
    if (instruction->clobbered & BIT(arch->sp))
        machine->registers[arch->sp] = (struct value){VALUE_ALIGNED, ++machine->realignments, 0, 0};
    struct value after = machine->registers[arch->sp];
    const struct effect *first = instruction->effects;
    machine->has_popped |= instruction->effect_count > 0 && pops_shadow_stack(arch, *first);
    if (values_equal(before, after))
        return;
    bool is_known = after.kind == VALUE_OFFSET || is_from_stack(arch, after);
    machine->has_popped =
        is_known && (after.kind != VALUE_OFFSET || !is_offset_from(before, after.base) ||
                     after.number > before.number);
    if (instruction->effect_count == 1 && first->source != arch->sp &&
        first->kind != EFFECT_COMBINE)
        machine->left_sp = is_known ? unknown : before;
}
