#include "agent/runtimes/clr/async/reader.h"

#include <string.h>

enum { MOST_READS = 512 };

void reader_start(struct reader *reader, peek_function *peek, const _Atomic uint32_t *heap_phase)
{
    memset(reader, 0, offsetof(struct reader, heap));
    reader->peek = peek;
    reader->heap_phase = heap_phase;
    reader->first_phase = *heap_phase;
}

bool reader_is_valid(const struct reader *reader)
{
    /* As in a sequence lock, the reads come before this second look at the phase. */
    atomic_thread_fence(memory_order_acquire);
    return reader->first_phase % 2 == 0 && *reader->heap_phase == reader->first_phase &&
           reader->reads <= MOST_READS;
}

static void read_block(struct reader *reader, uint64_t address, uint64_t *words, size_t size)
{
    reader->reads++;
    if (!reader_is_valid(reader) || !reader->peek(address, words, size))
        memset(words, 0, size);
}

uint64_t reader_stack_word(struct reader *reader, uint64_t address)
{
    uint64_t block = address - address % sizeof reader->stack;
    if (!is_pointer(address))
        return 0;
    if (block != reader->stack_address)
        read_block(reader, block, reader->stack, sizeof reader->stack);
    reader->stack_address = block;
    return reader->stack[(address - block) / WORD];
}

uint64_t reader_word(struct reader *reader, uint64_t object, uint64_t index)
{
    uint64_t address = object + index * WORD;
    uint64_t block = address - address % sizeof *reader->heap;
    size_t way = 0;
    if (!is_pointer(object))
        return 0;
    while (way < HEAP_BLOCKS && reader->heap_addresses[way] != block)
        way++;
    if (way == HEAP_BLOCKS) {
        way = reader->heap_reads++ % HEAP_BLOCKS;
        reader->heap_addresses[way] = block;
        read_block(reader, block, reader->heap[way], sizeof *reader->heap);
    }
    return reader->heap[way][(address - block) / WORD];
}
