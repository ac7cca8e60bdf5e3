/* Reading words of the stack and the heap through the kernel, in a signal handler. A system call
 * costs far more than a copy, and related objects are usually neighbours, so whole blocks are read
 * and kept. */
#pragma once

#include "agent/runtimes/clr/addresses.h"
#include "base/peek.h"

#include <stdatomic.h>

enum { WORD = sizeof(uint64_t), STACK_BLOCK_WORDS = 512, HEAP_BLOCK_WORDS = 128, HEAP_BLOCKS = 4 };

struct reader {
    peek_function *peek;
    const _Atomic uint32_t *heap_phase; /* see struct async */
    uint32_t first_phase;
    uint32_t reads;
    uint32_t heap_reads;
    uint64_t stack_address; /* of the block, or 0 */
    uint64_t heap_addresses[HEAP_BLOCKS];
    uint64_t heap[HEAP_BLOCKS][HEAP_BLOCK_WORDS];
    uint64_t stack[STACK_BLOCK_WORDS];
};

void reader_start(struct reader *reader, peek_function *peek, const _Atomic uint32_t *heap_phase);
/* Returns false once the collector has had a chance to move objects, or too much has been read.
 * Nothing more is read then, and what was read must not be used. */
bool reader_is_valid(const struct reader *reader);

/* These return 0 for a word that cannot be read. */
uint64_t reader_stack_word(struct reader *reader, uint64_t address);
uint64_t reader_word(struct reader *reader, uint64_t object, uint64_t index);

/* Whether a word could be the address of an object. */
static inline bool is_pointer(uint64_t word)
{
    enum { LOWEST_ADDRESS = 1 << 16 };
    return word >= LOWEST_ADDRESS && word >> ADDRESS_BITS == 0 && word % WORD == 0;
}
