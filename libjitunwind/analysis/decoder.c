#include "analysis/decoder.h"

#include "os/scratch.h"

#include <capstone/capstone.h>
#include <stdalign.h>
#include <string.h>

enum { ARENA_SIZE = 36 * 1024, COST_OPENING = 2048 };

struct decoder {
    csh handles[JITUNWIND_ARCH_X64 + 1];
    cs_insn decoded;
    cs_detail detail;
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

/* Only cs_disasm resizes a block, and the library never calls it. */
static void *arena_realloc(void *block, size_t size)
{
    return block ? NULL : arena_malloc(size);
}

static void arena_free(void *block)
{
    (void)block;
}

/* Replaces capstone's vsnprintf. Operands are read from cs_detail, so their text is not needed. */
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
    /* These bytes are a valid instruction on both architectures. Decoding one makes capstone build
     * the tables that a handle keeps. */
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

void decode_with_capstone(const struct arch *arch, const uint8_t *bytes, size_t size,
                          struct instruction *instruction)
{
    struct decoder *decoder = scratch_data();
    csh handle = open_handle(decoder, arch);
    size_t kept = decoder->used;
    *instruction = (struct instruction){.length = 1, .flow = FLOW_STOP, .via = NO_REGISTER};
    if (handle && disassemble(decoder, handle, bytes, size)) {
        instruction->length = (uint8_t)decoder->decoded.size;
        patterns_of(arch)->lower(&decoder->decoded, instruction);
    }
    decoder->used = kept; /* frees the printer's temporary strings */
}

/* Points *bytes to an instruction, and returns how many of its bytes are real. Near the end of the
 * readable range, they are a copy that is padded with zeros. */
static inline size_t fetch(const struct arch *arch, struct reader *code, uint64_t address,
                           uint8_t copy[QUICK_DECODE_PADDING], const uint8_t **bytes)
{
    if ((arch->fixed_length && address % sizeof(uint32_t) != 0) ||
        !budget_spend(code->budget, COST_INSTRUCTION))
        return 0;
    size_t longest = arch->fixed_length ? arch->fixed_length : LONGEST_INSTRUCTION;
    if (reader_run(code, address, bytes) >= (arch->fixed_length ? longest : QUICK_DECODE_PADDING))
        return longest;
    *bytes = memset(copy, 0, QUICK_DECODE_PADDING);
    return reader_get_some(code, address, copy, longest);
}

bool decode_quickly(const struct arch *arch, struct reader *code, uint64_t address,
                    struct instruction *instruction)
{
    uint8_t copy[QUICK_DECODE_PADDING];
    const uint8_t *bytes;
    size_t size = fetch(arch, code, address, copy, &bytes);
    memset(instruction, 0, offsetof(struct instruction, effects));
    instruction->via = NO_REGISTER;
    return size > 0 && patterns_of(arch)->quick_decode(bytes, size, instruction);
}

bool decode(const struct arch *arch, struct reader *code, uint64_t address,
            struct instruction *instruction)
{
    if (decode_quickly(arch, code, address, instruction))
        return true;
    uint8_t copy[QUICK_DECODE_PADDING];
    const uint8_t *bytes;
    size_t size = fetch(arch, code, address, copy, &bytes);
    const struct decoder *decoder = scratch_data();
    if (size == 0 ||
        !budget_spend(code->budget, decoder->handles[arch->id] ? COST_CAPSTONE : COST_OPENING))
        return false;
    decode_with_capstone(arch, bytes, size, instruction);
    return true;
}

enum call_kind decode_call_before(const struct arch *arch, struct reader *code, uint64_t address)
{
    uint8_t bytes[CALL_LOOKBACK] = {0};
    if (arch->fixed_length && address % sizeof(uint32_t) != 0)
        return CALL_NONE;
    /* The call may be at the very start of the readable range, so shorter reads are tried too. */
    if (!reader_get(code, address - sizeof bytes, bytes, sizeof bytes)) {
        for (size_t size = sizeof bytes - 1;
             size > 0 && !reader_get(code, address - size, bytes + sizeof bytes - size, size);)
            size--;
    }
    return patterns_of(arch)->call_ending_at(bytes + sizeof bytes);
}
