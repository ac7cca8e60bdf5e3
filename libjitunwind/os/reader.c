#include "os/reader.h"

#include <string.h>

void reader_over_bytes(struct reader *reader, const void *bytes, uint64_t address, uint64_t size)
{
    reader->bytes = bytes;
    reader->address = address;
    reader->size = size;
    reader->live = false;
    reader->window_start = 0;
}

void reader_over_process(struct reader *reader, uint64_t address, uint64_t size)
{
    reader_over_bytes(reader, memory_at(address), address, size);
    reader->live = true;
}

/* Points to the bytes at an address, and returns how many follow without a break. */
static uint64_t find_run(struct reader *reader, uint64_t address, const uint8_t **run)
{
    uint64_t offset = address - reader->address;
    if (offset < reader->size) {
        *run = reader->bytes + offset;
        return reader->size - offset;
    }
    uint64_t start = address & -(uint64_t)READER_WINDOW;
    if (!reader->live || start == 0)
        return 0;
    if (start != reader->window_start) {
        reader->window_start = 0;
        if (!memory_read_checked(start, reader->window, READER_WINDOW))
            return 0;
        reader->window_start = start;
    }
    *run = reader->window + (address - start);
    return READER_WINDOW - (address - start);
}

size_t reader_get_some(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
    size_t copied = 0;
    while (copied < size) {
        const uint8_t *run;
        uint64_t length = find_run(reader, address + copied, &run);
        if (length == 0)
            break;
        if (length > size - copied)
            length = size - copied;
        memcpy((uint8_t *)buffer + copied, run, length);
        copied += length;
    }
    return copied;
}
