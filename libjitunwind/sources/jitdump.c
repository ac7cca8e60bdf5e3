/* Parses perf's jitdump format: a file header, then records that each start with their kind and
 * size. The specification is tools/perf/Documentation/jitdump-specification.txt in the Linux
 * sources. */
#include "sources/file.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef __aarch64__
enum { MACHINE = EM_AARCH64 };
#else
enum { MACHINE = EM_X86_64 };
#endif

enum { MAGIC = 0x4a695444, CODE_ALIGNMENT = 8 };
enum { CODE_LOAD = 0, CODE_MOVE = 1, CODE_UNWINDING_INFO = 4 };

struct file_header {
    uint32_t magic;
    uint32_t version;
    uint32_t size;
    uint32_t machine;
    uint64_t unused[3];
};

struct record_header {
    uint32_t kind;
    uint32_t size;
    uint64_t time;
};

struct load { /* followed by the name and the code */
    uint64_t unused[2];
    uint64_t address;
    uint64_t size;
    uint64_t index;
};

struct move {
    uint64_t unused[2];
    uint64_t from;
    uint64_t to;
};

struct unwinding { /* followed by an .eh_frame, and then its .eh_frame_hdr */
    uint64_t size;
    uint64_t header_size;
    uint64_t mapped_size;
};

static void drop_unwinding(struct parser *parser)
{
    free(parser->unwinding);
    parser->unwinding = NULL;
    parser->unwinding_size = 0;
}

static int take_unwinding(struct parser *parser, const uint8_t *body, size_t size)
{
    struct unwinding unwinding;
    drop_unwinding(parser);
    if (size < sizeof unwinding)
        return 0;
    memcpy(&unwinding, body, sizeof unwinding);
    if (unwinding.size > size - sizeof unwinding || unwinding.header_size >= unwinding.size)
        return 0;
    parser->unwinding = malloc(unwinding.size - unwinding.header_size);
    if (!parser->unwinding)
        return -ENOMEM;
    parser->unwinding_size = unwinding.size - unwinding.header_size;
    memcpy(parser->unwinding, body + sizeof unwinding, parser->unwinding_size);
    return 0;
}

static int take_load(struct parser *parser, const uint8_t *body, size_t size)
{
    struct load load;
    int error = 0;
    if (size > sizeof load && memchr(body + sizeof load, '\0', size - sizeof load)) {
        memcpy(&load, body, sizeof load);
        const struct jitunwind_method method = {
            .code = (const void *)(uintptr_t)load.address,
            .code_size = load.size,
            .format = parser->unwinding ? JITUNWIND_EH_FRAME : JITUNWIND_ANALYZE,
            .info = parser->unwinding,
            .info_size = parser->unwinding_size,
            /* The JIT encodes the .eh_frame as if it came straight after the aligned code. */
            .info_address = load.address + load.size + -load.size % CODE_ALIGNMENT,
            .name = (const char *)body + sizeof load};
        error = parser_register(parser, method);
    }
    if (!error)
        drop_unwinding(parser);
    return error;
}

static int take_move(struct parser *parser, const uint8_t *body, size_t size)
{
    struct move move;
    if (size < sizeof move)
        return 0;
    memcpy(&move, body, sizeof move);
    return parser_count(parser, ranges_move(&parser->ranges, move.from, move.to));
}

static int64_t take_header(struct parser *parser, const uint8_t *bytes, size_t size)
{
    struct file_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (header.magic != MAGIC || header.machine != MACHINE || header.size < sizeof header)
        return -EBADMSG;
    parser->has_header = header.size <= size;
    return parser->has_header ? header.size : 0;
}

int64_t parse_jitdump(struct parser *parser, uint8_t *bytes, size_t size)
{
    static int (*const handlers[])(struct parser *, const uint8_t *, size_t) = {
        [CODE_LOAD] = take_load, [CODE_MOVE] = take_move, [CODE_UNWINDING_INFO] = take_unwinding};
    struct record_header header;
    if (!parser->has_header)
        return take_header(parser, bytes, size);
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (header.size < sizeof header)
        return -EBADMSG;
    if (header.kind >= sizeof handlers / sizeof *handlers || !handlers[header.kind])
        return header.size;
    if (header.size > size)
        return 0;
    int error = handlers[header.kind](parser, bytes + sizeof header, header.size - sizeof header);
    return error ? error : (int64_t)header.size;
}
