/* Reads DWARF's fixed-size and LEB128 numbers from a range of bytes. A read that fails returns zero
 * and sets has_failed, so callers need to check only once, at the end. */
#pragma once

#include "os/reader.h"

enum { LEB128_MORE = 0x80, LEB128_BITS = 7, LONGEST_LEB128 = 10 };

struct stream {
    const uint8_t *next; /* [next, run_end) can be read without further checks */
    const uint8_t *run_end;
    uint64_t run_end_address;
    uint64_t end;
    struct reader *reader;
    bool has_failed;
};

/* Fetches the next run of bytes, or fails the stream. Any other read through the same reader may
 * overwrite the run, so a stream must be started again after one. */
bool stream_refill(struct stream *stream);

static inline void stream_start(struct stream *stream, struct reader *reader, uint64_t address,
                                uint64_t end)
{
    *stream = (struct stream){NULL, NULL, address, end, reader, false};
    if (address - reader->address <= reader->size &&
        end - address <= reader->size - (address - reader->address) && reader->size) {
        stream->next = reader->bytes + (address - reader->address);
        stream->run_end = stream->next + (end - address);
        stream->run_end_address = end;
    }
}

static inline uint64_t stream_address(const struct stream *stream)
{
    return stream->run_end_address - (uint64_t)(stream->run_end - stream->next);
}

/* Marks the stream as failed, and ends it. */
static inline void stream_fail(struct stream *stream)
{
    stream->has_failed = true;
    stream->next = stream->run_end;
    stream->end = stream->run_end_address;
}

static inline bool stream_has_more(const struct stream *stream)
{
    return stream->next != stream->run_end || stream->run_end_address < stream->end;
}

static inline uint8_t stream_byte(struct stream *stream)
{
    if (UNLIKELY(stream->next == stream->run_end) && !stream_refill(stream))
        return 0;
    return *stream->next++;
}

uint64_t stream_fixed_by_bytes(struct stream *stream, size_t size);

/* Reads a number of `size` bytes. Both architectures are little-endian. */
static ALWAYS_INLINE uint64_t stream_fixed(struct stream *stream, size_t size)
{
    uint64_t value = 0;
    if (UNLIKELY((size_t)(stream->run_end - stream->next) < size))
        return stream_fixed_by_bytes(stream, size);
    memcpy(&value, stream->next, size);
    stream->next += size;
    return value;
}

static inline uint64_t sign_extend(uint64_t value, unsigned bits)
{
    return bits < 64 ? (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits)) : value;
}

uint64_t stream_long_leb128(struct stream *stream, bool is_signed);

static ALWAYS_INLINE uint64_t stream_leb128(struct stream *stream, bool is_signed)
{
    if (UNLIKELY(stream->next == stream->run_end || *stream->next >= LEB128_MORE))
        return stream_long_leb128(stream, is_signed);
    uint8_t byte = *stream->next++;
    return is_signed ? sign_extend(byte, LEB128_BITS) : byte;
}

static inline uint64_t stream_unsigned(struct stream *stream)
{
    return stream_leb128(stream, false);
}

/* The result is unsigned, in two's complement, so that arithmetic on hostile input wraps and is
 * never undefined. */
static inline uint64_t stream_signed(struct stream *stream)
{
    return stream_leb128(stream, true);
}

static inline void stream_skip(struct stream *stream, uint64_t size)
{
    uint64_t address = stream_address(stream);
    if (size > stream->end - address) {
        stream_fail(stream);
    } else if (size > 0 && size <= (uint64_t)(stream->run_end - stream->next)) {
        stream->next += size;
    } else if (size > 0) {
        stream->next = stream->run_end;
        stream->run_end_address = address + size;
    }
}
