/* Compares the library's own quick decoders with capstone. For each instruction, both must have the
 * same effect on the symbolic machine that analysis uses. */
#include "survey.h"

#include "analysis/decoder.h"
#include "analysis/machine.h"
#include "host.h"

/* Runs one instruction on a fresh machine. With has_constants, the general registers start with
 * known values, so that sums of registers are compared too. */
static struct machine run(const struct instruction *instruction, bool has_constants)
{
    struct machine machine;
    machine_start(HOST_ARCH, &machine);
    for (unsigned number = 0; has_constants && number < HOST_REGISTER_COUNT; number++) {
        if (number != HOST_SP && number != HOST_FP)
            machine.registers[number] = constant_value((int32_t)(number + 1) * WORD_SIZE);
    }
    machine_execute(HOST_ARCH, &machine, instruction);
    return machine;
}

/* capstone does not always say which operands an instruction writes. The library then assumes that
 * it overwrites all of them, so the quick decoder may know better. */
static bool is_given_up(const struct instruction *theirs, unsigned number)
{
    return theirs->clobbered & BIT(number) && theirs->effect_count == 0;
}

static bool have_same_effects(const struct instruction *quick, const struct instruction *theirs,
                              bool has_constants)
{
    struct machine a = run(quick, has_constants);
    struct machine b = run(theirs, has_constants);
    bool is_same = a.store_count == b.store_count && a.pops_arguments == b.pops_arguments;
    for (unsigned i = 0; is_same && i < a.store_count; i++)
        is_same = values_equal(a.stores[i].address, b.stores[i].address) &&
                  values_equal(a.stores[i].value, b.stores[i].value);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        is_same &= values_equal(a.registers[number], b.registers[number]) ||
                   (is_given_up(theirs, number) && !(quick->clobbered & BIT(number)) &&
                    quick->effect_count == 0);
    return is_same;
}

void check_decoder(struct surveyed *function)
{
    struct instruction theirs;
    for (uint64_t address = function->fde.start; address < function->fde.end;
         address += theirs.length) {
        struct instruction quick;
        theirs = instruction_at(function, address);
        bool is_known = decode_quickly(HOST_ARCH, &function->code, address, &quick);
        /* After bytes that capstone cannot decode, the start of the next instruction is unknown. */
        if (theirs.flow == FLOW_STOP && (!is_known || quick.flow != FLOW_STOP))
            return;
        function->passed_over += !is_known;
        function->checked += is_known;
        if (is_known && (quick.length != theirs.length || quick.flow != theirs.flow ||
                         quick.via != theirs.via || quick.displacement != theirs.displacement ||
                         !have_same_effects(&quick, &theirs, false) ||
                         !have_same_effects(&quick, &theirs, true)))
            fail_at(function, address, "capstone decodes it differently");
    }
}
