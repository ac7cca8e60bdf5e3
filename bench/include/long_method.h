/* Generates methods that are costly to analyse. Each is a method from tiny_jit.h with a long run of
 * filler between its call and its epilogue. The filler may not be safe to execute, so the function
 * that the method calls must never return. */
#pragma once

#include "tiny_jit.h"

#include <stdbool.h>

enum filling {
    FILLING_PLAIN,    /* additions */
    FILLING_BRANCHES, /* conditional branches to the next instruction */
    FILLING_RARE,     /* instructions that only capstone knows */
    FILLING_JUMPS,    /* jumps to the next page, each of which costs a read */
    FILLINGS,
};

enum { FILLING_UNIT = 4 }; /* bytes */

static inline size_t long_method_size(size_t units)
{
    return (TINY_CODE_SIZE + units * FILLING_UNIT + 63) / 64 * 64;
}

/* Writes a method with `units` units of filler. Its frame has 16 bytes of locals. */
static inline void long_method_emit(char *code, enum filling filling, size_t units)
{
#ifdef __aarch64__
    /* add x9, x9, #1; cbz x9, next; ldadd x9, x9, [x10]; b page */
    const uint32_t words[FILLINGS] = {0x91000529, 0xb4000029, 0xf8290149, 0x14000400};
#else
    /* add rax, 1; je next twice; fld1 twice; jmp page, with the next unit's first byte */
    const uint32_t words[FILLINGS] = {0x01c08348, 0x00740074, 0xe8d9e8d9, 0x000ffbe9};
#endif
    const size_t units_in_page = 4096 / FILLING_UNIT;
    char tiny[TINY_CODE_SIZE];
    char *at = code + TINY_RETURN_OFFSET;
    tiny_emit(tiny, 1);
    memcpy(code, tiny, TINY_RETURN_OFFSET);
    for (size_t i = 0; i < units; i++, at += FILLING_UNIT) {
        bool is_gap = filling == FILLING_JUMPS && i % units_in_page != 0;
        memcpy(at, is_gap ? &(uint32_t){0} : &words[filling], FILLING_UNIT);
    }
    memcpy(at, tiny + TINY_RETURN_OFFSET, TINY_CODE_SIZE - TINY_RETURN_OFFSET);
    __builtin___clear_cache(code, code + long_method_size(units));
}
