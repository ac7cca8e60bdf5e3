/* Recognises pieces of the runtime's machine code by their bytes. */
#pragma once

#include "agent/runtimes/clr/addresses.h"
#include "base/peek.h"

#include <jitunwind.h>

enum { FUNCTION_BYTES_READ = 256 };

/* The first bytes of a function. */
struct function_code {
    uint64_t start;
    size_t size;
    uint8_t bytes[FUNCTION_BYTES_READ];
};

/* Returns the kind of a stub that is a copy of a template, such as "precode", or else NULL. */
const char *machine_code_stub_kind(peek_function *peek, enum jitunwind_arch arch, uint64_t address);
/* Whether a function saves every argument register, as it must to stand in for any method. */
bool machine_code_saves_arguments(enum jitunwind_arch arch, const struct function_code *function);
/* Returns where the bytes at an offset would jump to, or 0 if they are not a direct jump. */
uint64_t machine_code_jump_target(enum jitunwind_arch arch, const struct function_code *function,
                                  size_t offset);
