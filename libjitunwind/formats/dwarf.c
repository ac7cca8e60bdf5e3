/* The slow paths of a stream: refilling it, and numbers that are long or cross the end of a run. */
#include "formats/dwarf.h"

bool stream_refill(struct stream *stream)
{
    uint64_t address = stream->run_end_address;
    const uint8_t *run;
    uint64_t size = address < stream->end ? reader_run(stream->reader, address, &run) : 0;
    if (size == 0) {
        stream_fail(stream);
        return false;
    }
    size = size < stream->end - address ? size : stream->end - address;
    stream->next = run;
    stream->run_end = run + size;
    stream->run_end_address = address + size;
    return true;
}

uint64_t stream_fixed_by_bytes(struct stream *stream, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)stream_byte(stream) << 8 * i;
    return value;
}

uint64_t stream_long_leb128(struct stream *stream, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned bits = 0; bits < LONGEST_LEB128 * LEB128_BITS; bits += LEB128_BITS) {
        uint8_t byte = stream_byte(stream);
        value |= (uint64_t)(byte % LEB128_MORE) << bits;
        if (byte < LEB128_MORE)
            return is_signed ? sign_extend(value, bits + LEB128_BITS) : value;
    }
    stream_fail(stream);
    return 0;
}
