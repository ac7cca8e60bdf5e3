#include "analysis/decoder.h"

#include "os/scratch.h"

#include <capstone/capstone.h>
#include <stdalign.h>
#include <string.h>

enum { LONGEST_INSTRUCTION = 15, ARENA_SIZE = 36 * 1024, MEMO_BITS = 10 };

struct memo {
    uint32_t word;
    struct instruction instruction; /* its length is 0 while the entry is empty */
};

struct decoder {
    csh handles[JITUNWIND_ARCH_X64 + 1];
    cs_insn decoded;
    cs_detail detail;
    struct memo memos[1 << MEMO_BITS];
    size_t used;
    alignas(max_align_t) uint8_t arena[ARENA_SIZE];
};

_Static_assert(sizeof(struct decoder) <= DECODER_SIZE, "the decoder must fit its share");

static void *arena_malloc(size_t size)
{
    struct decoder *decoder = scratch_data();
    if (size > ARENA_SIZE - decoder->used)
        return NULL;
    void *block = decoder->arena + decoder->used;
    decoder->used += (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    return block;
}

static void *arena_calloc(size_t count, size_t size)
{
    void *block = arena_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

/* Only cs_disasm grows a block, and it is never called. */
static void *arena_realloc(void *block, size_t size)
{
    return block ? NULL : arena_malloc(size);
}

static void arena_free(void *block)
{
    (void)block;
}

/* Operands are read from the detail, so their text is not needed. */
static int format_nothing(char *text, size_t size, const char *format, va_list arguments)
{
    (void)format;
    (void)arguments;
    if (size > 0)
        *text = '\0';
    return 0;
}

void decoder_start(void)
{
    cs_opt_mem memory = {arena_malloc, arena_calloc, arena_realloc, arena_free, format_nothing};
    cs_option(0, CS_OPT_MEM, (size_t)&memory);
}

static bool disassemble(struct decoder *decoder, csh handle, const uint8_t *bytes, size_t size)
{
    uint64_t address = 0;
    decoder->decoded.detail = &decoder->detail;
    return cs_disasm_iter(handle, &bytes, &size, &address, &decoder->decoded);
}

static csh open_handle(struct decoder *decoder, const struct arch *arch)
{
    /* An instruction in both architectures. Decoding one builds the tables that a handle keeps. */
    static const uint8_t nop[] = {0x90, 0x00, 0x00, 0x90};
    csh *handle = &decoder->handles[arch->id];
    if (!*handle) {
        bool is_arm64 = arch->id == JITUNWIND_ARCH_ARM64;
        if (cs_open(is_arm64 ? CS_ARCH_ARM64 : CS_ARCH_X86, is_arm64 ? CS_MODE_ARM : CS_MODE_64,
                    handle) != CS_ERR_OK)
            return 0;
        cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
        disassemble(decoder, *handle, nop, sizeof nop);
    }
    return *handle;
}

static void decode_bytes(struct decoder *decoder, const struct arch *arch, const uint8_t *bytes,
                         size_t size, struct instruction *instruction)
{
    csh handle = open_handle(decoder, arch);
    size_t kept = decoder->used;
    *instruction = (struct instruction){.length = 1, .flow = FLOW_STOP, .via = NO_REGISTER};
    if (handle && disassemble(decoder, handle, bytes, size)) {
        instruction->length = (uint8_t)decoder->decoded.size;
        arch->lower(&decoder->decoded, instruction);
    }
    decoder->used = kept; /* the printer's temporary strings */
}

bool decode(const struct arch *arch, struct reader *code, uint64_t address,
            struct instruction *instruction)
{
    struct decoder *decoder = scratch_data();
    if (!arch->fixed_length) {
        uint8_t bytes[LONGEST_INSTRUCTION];
        size_t size = reader_get_some(code, address, bytes, sizeof bytes);
        if (size > 0)
            decode_bytes(decoder, arch, bytes, size, instruction);
        return size > 0;
    }
    const uint32_t golden_ratio = 0x9e3779b1;
    uint32_t word;
    if (address % sizeof word != 0 || !reader_get(code, address, &word, sizeof word))
        return false;
    struct memo *memo = &decoder->memos[(word * golden_ratio) >> (32 - MEMO_BITS)];
    if (memo->word != word || memo->instruction.length == 0) {
        memo->word = word;
        decode_bytes(decoder, arch, (const uint8_t *)&word, sizeof word, &memo->instruction);
    }
    *instruction = memo->instruction;
    return true;
}
