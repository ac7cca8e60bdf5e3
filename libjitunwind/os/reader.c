/* The slow paths of a reader, for addresses outside the range that it reads directly. */
#include "os/reader.h"

static bool fill_window(struct reader *reader, unsigned index, uint64_t start)
{
    struct windows *windows = reader->windows;
    windows->starts[index] = 0;
    if (!budget_spend(reader->budget, COST_KERNEL_READ))
        return false;
    if (!memory_read_checked(start, windows->bytes[index], READER_WINDOW))
        return false;
    windows->starts[index] = start;
    if (!fingerprint_covers(&windows->fingerprint, start))
        fingerprint_add(&windows->fingerprint, start, windows->bytes[index], READER_WINDOW);
    return true;
}

uint64_t reader_window_run(struct reader *reader, uint64_t address, const uint8_t **run)
{
    uint64_t start = address & -(uint64_t)READER_WINDOW;
    unsigned index = address / READER_WINDOW % READER_WINDOWS;
    if (!reader->windows || start == 0 ||
        (reader->windows->starts[index] != start && !fill_window(reader, index, start)))
        return 0;
    *run = reader->windows->bytes[index] + (address - start);
    return READER_WINDOW - (address - start);
}

size_t reader_get_some(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
    size_t copied = 0;
    if (reader->is_process && !reader->windows && address - reader->address >= reader->size)
        return budget_spend(reader->budget, COST_KERNEL_READ) &&
                       memory_read_checked(address, buffer, size)
                   ? size
                   : 0;
    while (copied < size) {
        const uint8_t *run;
        uint64_t length = reader_run(reader, address + copied, &run);
        if (length == 0)
            break;
        if (length > size - copied)
            length = size - copied;
        memcpy((uint8_t *)buffer + copied, run, length);
        copied += length;
    }
    return copied;
}
