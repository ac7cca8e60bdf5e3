/* Bounds-checked access to code and unwind information. A reader takes the address that the bytes
 * have, or would have in the process that they were made for. It reads one range directly. A reader
 * over this process can also read any other address, through the kernel. */
#pragma once

#include "os/budget.h"
#include "os/fingerprint.h"
#include "os/memory.h"

#include <string.h>

/* A window is a block that the kernel has copied. Its size divides a page, so it is either all
 * readable or not at all. */
enum { READER_WINDOW = FINGERPRINT_BLOCK, READER_WINDOWS = 4 };

/* A small direct-mapped cache of windows. Several readers may share one. */
struct windows {
    uint64_t starts[READER_WINDOWS]; /* 0 while a window is empty */
    struct fingerprint fingerprint;  /* covers what has been copied, as far as it has room */
    uint8_t bytes[READER_WINDOWS][READER_WINDOW];
};

struct reader {
    const uint8_t *bytes; /* a range that is known to be readable; it may be empty */
    uint64_t address;
    uint64_t size;
    bool is_process; /* addresses outside that range are read through the kernel */
    /* Caches those reads. If it is NULL, each of them is a system call. */
    struct windows *windows;
    struct budget *budget; /* pays for reading, and for interpreting what is read */
};

static inline void windows_clear(struct windows *windows)
{
    memset(windows, 0, offsetof(struct windows, bytes));
}

static inline struct reader reader_over_bytes(const void *bytes, uint64_t address, uint64_t size,
                                              struct budget *budget)
{
    return (struct reader){bytes, address, size, false, NULL, budget};
}

/* Makes a reader that reads this process through the kernel. */
static inline struct reader reader_over_process(struct windows *windows, struct budget *budget)
{
    return (struct reader){.is_process = true, .windows = windows, .budget = budget};
}

/* Declares that a range of this process is readable, so that the reader reads it directly from now
 * on. */
static inline void reader_trust(struct reader *reader, uint64_t address, uint64_t size)
{
    reader->bytes = memory_at(address);
    reader->address = address;
    reader->size = size;
}

uint64_t reader_window_run(struct reader *reader, uint64_t address, const uint8_t **run);

/* Points *run to the bytes at an address, and returns how many contiguous bytes are there, or 0.
 * They stay valid until the next read through the same windows. */
static inline uint64_t reader_run(struct reader *reader, uint64_t address, const uint8_t **run)
{
    uint64_t offset = address - reader->address;
    if (UNLIKELY(offset >= reader->size))
        return reader_window_run(reader, address, run);
    *run = reader->bytes + offset;
    return reader->size - offset;
}

/* Copies up to size bytes, and returns how many could be read. */
size_t reader_get_some(struct reader *reader, uint64_t address, void *buffer, size_t size);

static inline bool reader_get(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address - reader->address;
    if (UNLIKELY(offset >= reader->size || size > reader->size - offset))
        return reader_get_some(reader, address, buffer, size) == size;
    memcpy(buffer, reader->bytes + offset, size);
    return true;
}
