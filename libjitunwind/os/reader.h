/* Bounded access to code and unwind information, by the address that it has or was meant to have.
 */
#pragma once

#include "os/budget.h"
#include "os/fingerprint.h"
#include "os/memory.h"

#include <string.h>

/* A window divides a page, so it is readable whole or not at all. */
enum { READER_WINDOW = FINGERPRINT_BLOCK, READER_WINDOWS = 4 };

/* Copies of this process's memory, which the kernel made. Several readers may share them. */
struct windows {
    uint64_t starts[READER_WINDOWS]; /* 0 while a window is empty */
    struct fingerprint fingerprint;  /* everything that has been copied */
    bool is_fingerprint_complete;    /* it had room, and nothing was unreadable */
    uint8_t bytes[READER_WINDOWS][READER_WINDOW];
};

struct reader {
    const uint8_t *bytes; /* a range that is known to be readable; it may be empty */
    uint64_t address;
    uint64_t size;
    bool is_process;         /* other addresses are this process's, and are read with a check */
    struct windows *windows; /* where those are kept; without any, each read is a system call */
    struct budget *budget;   /* pays for reading, and for interpreting what is read */
};

static inline void windows_clear(struct windows *windows)
{
    memset(windows, 0, offsetof(struct windows, bytes));
    windows->is_fingerprint_complete = true;
}

static inline struct reader reader_over_bytes(const void *bytes, uint64_t address, uint64_t size,
                                              struct budget *budget)
{
    return (struct reader){bytes, address, size, false, NULL, budget};
}

/* Reads this process through the kernel. */
static inline struct reader reader_over_process(struct windows *windows, struct budget *budget)
{
    return (struct reader){.is_process = true, .windows = windows, .budget = budget};
}

/* From now on, this range of the process is read without a check. */
static inline void reader_trust(struct reader *reader, uint64_t address, uint64_t size)
{
    reader->bytes = memory_at(address);
    reader->address = address;
    reader->size = size;
}

uint64_t reader_window_run(struct reader *reader, uint64_t address, const uint8_t **run);

/* Points to the bytes at an address, and returns how many follow without a break. They stay valid
 * until the next read through the same windows. */
static inline uint64_t reader_run(struct reader *reader, uint64_t address, const uint8_t **run)
{
    uint64_t offset = address - reader->address;
    if (__builtin_expect(offset >= reader->size, 0))
        return reader_window_run(reader, address, run);
    *run = reader->bytes + offset;
    return reader->size - offset;
}

/* Copies up to size bytes, and returns how many there were. */
size_t reader_get_some(struct reader *reader, uint64_t address, void *buffer, size_t size);

static inline bool reader_get(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address - reader->address;
    if (__builtin_expect(offset >= reader->size || size > reader->size - offset, 0))
        return reader_get_some(reader, address, buffer, size) == size;
    memcpy(buffer, reader->bytes + offset, size);
    return true;
}
