/* What the targets share. */
#pragma once

#include <jitunwind.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { CODE_ADDRESS = 0x10000, INFO_ADDRESS = 0x20000 };

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* Asks for rules across the code, as interrupted PCs and as return addresses. */
static inline void ask_rules(enum jitunwind_arch arch, struct jitunwind_method method)
{
    enum { PLACES = 8 };
    method.struct_size = sizeof method;
    method.info_address = method.base = INFO_ADDRESS;
    for (unsigned place = 0; place <= PLACES; place++) {
        size_t offset = method.code_size * place / PLACES;
        struct jitunwind_rule rule = {.struct_size = sizeof rule};
        const struct jitunwind_rule_query query = {
            sizeof query,
            arch,
            &method,
            CODE_ADDRESS,
            arch == JITUNWIND_ARCH_ARM64 ? offset & ~(size_t)3 : offset,
            place % 2};
        if (jitunwind_rule_at(&query, &rule) == 0)
            require(rule.cfa_register < JITUNWIND_REGISTER_COUNT &&
                    rule.return_register < JITUNWIND_REGISTER_COUNT && rule.source);
    }
}

/* The input as a process's memory, from INFO_ADDRESS. */
static const uint8_t *peeked;
static size_t peeked_size;

static inline bool peek_input(uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address - INFO_ADDRESS;
    if (offset > peeked_size || size > peeked_size - offset)
        return false;
    memcpy(buffer, peeked + offset, size);
    return true;
}
