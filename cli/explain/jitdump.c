/* Reads the functions of a jitdump file, as in tools/perf/Documentation/jitdump-specification.txt
 * in Linux. The file is a header, and then records that each start with their kind and size. A
 * JIT_CODE_LOAD record may be preceded by a JIT_CODE_UNWINDING_INFO record with its .eh_frame. */
#include "cli/explain/image.h"

#include <elf.h>

enum { HEADER_SIZE = 8, HEADER_MACHINE = 12, SHORTEST_HEADER = 40, CODE_ALIGNMENT = 8 };
enum { RECORD_SIZE = 4, RECORD_BODY = 16, CODE_LOAD = 0, CODE_UNWINDING_INFO = 4 };
enum { LOAD_ADDRESS = 16, LOAD_SIZE = 24, LOAD_NAME = 40 };
enum { UNWINDING_HEADER_SIZE = 8, UNWINDING_DATA = 24 };

static uint64_t span_u64(struct span span, uint64_t offset)
{
    return span_number(span, offset, sizeof(uint64_t));
}

static void add_code(struct image *image, struct span body, struct span frames)
{
    struct span name = span_from(body, LOAD_NAME);
    size_t length = name.size ? strnlen((const char *)name.bytes, name.size) : 0;
    uint64_t address = span_u64(body, LOAD_ADDRESS);
    uint64_t size = span_u64(body, LOAD_SIZE);
    /* Addresses in the unwind data are relative, as if it lay straight after the aligned code. */
    const struct image_function function = {.address = address,
                                            .code = span_part(name, length + 1, size),
                                            .info = frames,
                                            .info_address = address + size + -size % CODE_ALIGNMENT,
                                            .name = image->names.length};
    if (function.code.size == 0)
        return;
    text_add_bytes(&image->names, name.bytes, length + 1);
    vector_add(&image->functions, function);
}

/* A JIT that is still running may have written only part of the last record. */
const char *image_read_jitdump(struct span file, struct image *image)
{
    uint32_t machine = span_u32(file, HEADER_MACHINE);
    struct span frames = {0};
    struct span record;
    if (file.size < SHORTEST_HEADER || span_u32(file, HEADER_SIZE) < SHORTEST_HEADER)
        return "its header is damaged or cut short";
    if (machine != EM_AARCH64 && machine != EM_X86_64)
        return "it is for neither ARM64 nor x86-64";
    image->arch = machine == EM_AARCH64 ? JITUNWIND_ARCH_ARM64 : JITUNWIND_ARCH_X64;
    image->format = JITUNWIND_EH_FRAME;
    image->has_own_convention = true;
    for (uint64_t at = span_u32(file, HEADER_SIZE);
         (record = span_part(file, at, span_u32(file, at + RECORD_SIZE))).size >= RECORD_BODY;
         at += record.size) {
        struct span body = span_from(record, RECORD_BODY);
        if (span_u32(record, 0) == CODE_UNWINDING_INFO) {
            frames = span_part(body, UNWINDING_DATA,
                               span_u64(body, 0) - span_u64(body, UNWINDING_HEADER_SIZE));
        } else if (span_u32(record, 0) == CODE_LOAD) {
            add_code(image, body, frames);
            frames = (struct span){0};
        }
    }
    if (image->functions.failed || image->names.failed)
        return "out of memory";
    return image->functions.count ? NULL : "it has no code, or is cut short";
}
