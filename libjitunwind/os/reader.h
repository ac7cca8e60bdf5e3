/* Bounded access to code and unwind information, by the address that it has or was meant to have.
 */
#pragma once

#include "os/memory.h"

enum { READER_WINDOW = 512 }; /* divides a page, so a window is readable whole or not at all */

struct reader {
    const uint8_t *bytes; /* a range that is known to be readable; it may be empty */
    uint64_t address;
    uint64_t size;
    bool live;             /* other addresses are this process's, and are read with a check */
    uint64_t window_start; /* 0 while the window is empty */
    uint8_t window[READER_WINDOW];
};

void reader_over_bytes(struct reader *reader, const void *bytes, uint64_t address, uint64_t size);
/* Reads this process, without a check inside [address, address + size). */
void reader_over_process(struct reader *reader, uint64_t address, uint64_t size);

/* Copies up to size bytes, and returns how many there were. */
size_t reader_get_some(struct reader *reader, uint64_t address, void *buffer, size_t size);

static inline bool reader_get(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
    return reader_get_some(reader, address, buffer, size) == size;
}
