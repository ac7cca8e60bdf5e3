/* The encodings are those of the Arm Architecture Reference Manual, section C4.1, and of Intel's
 * Software Developer's Manual, volume 2. x86-64 code is searched byte by byte, with no decoding. */
#include "profile/symbols/function_starts.h"

#include <stdlib.h>
#include <string.h>

#define ARM64_BRANCH_MASK 0xfc000000
#define ARM64_B 0x14000000
#define ARM64_BL 0x94000000
#define ARM64_ADDRESS_MASK 0x9f000000
#define ARM64_ADRP 0x90000000
#define ARM64_ADD_MASK 0xffc00000
#define ARM64_ADD 0x91000000
#define ARM64_INDIRECT_MASK 0xff9f0000 /* br, blr and ret */
#define ARM64_INDIRECT 0xd61f0000
#define ARM64_RETAA_MASK 0xfffffbff
#define ARM64_RETAA 0xd65f0bff
#define ARM64_BRK_MASK 0xffe0001f
#define ARM64_BRK 0xd4200000
#define ARM64_NOP 0xd503201f

enum {
    LARGEST_SECTION = 64 << 20,
    CHUNK = 16 << 10,
    OVERLAP = 8, /* for an instruction that starts at the end of a chunk */
    ARM64_INSTRUCTION = 4,
    ARM64_REGISTERS = 32,
    ARM64_PAGE = 4096,
    X64_CALL = 0xe8,
    X64_JUMP = 0xe9,
    X64_SHORT_JUMP = 0xeb,
    X64_RETURN = 0xc3,
    X64_LEA = 0x8d,
    X64_MODRM_MASK = 0xc7,
    X64_FROM_RIP = 0x05,
    X64_BRANCH_SIZE = 5,
    X64_ALIGNMENT = 16,
};

/* The first pass finds calls and addresses. The second finds jumps that cross what the first found.
 */
struct search {
    const struct code_section *code;
    const struct function_starts *known; /* NULL in the first pass */
    struct function_starts *found;
    uint64_t pages[ARM64_REGISTERS]; /* what adrp last put in each */
    uint8_t *is_listed;              /* a bit for each byte of code */
};

uint32_t function_starts_before(const struct function_starts *starts, uint64_t offset)
{
    const uint32_t *all = starts->items;
    size_t low = 0;
    size_t high = starts->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? all[low - 1] : 0;
}

/* The function before may end in a call that does not return, or in padding. */
static bool follows_an_end(const struct code_section *code, uint64_t address)
{
    uint8_t bytes[X64_BRANCH_SIZE];
    uint32_t word;
    if (code->arch == JITUNWIND_ARCH_X64)
        return address % X64_ALIGNMENT == 0 ||
               (code->peek(address - sizeof bytes, bytes, sizeof bytes) &&
                (bytes[sizeof bytes - 1] == X64_RETURN || bytes[0] == X64_CALL ||
                 bytes[0] == X64_JUMP || bytes[sizeof bytes - 2] == X64_SHORT_JUMP));
    return address % ARM64_INSTRUCTION == 0 &&
           code->peek(address - sizeof word, &word, sizeof word) &&
           (word == 0 || word == ARM64_NOP || (word & ARM64_BRANCH_MASK) == ARM64_B ||
            (word & ARM64_BRANCH_MASK) == ARM64_BL ||
            (word & ARM64_INDIRECT_MASK) == ARM64_INDIRECT ||
            (word & ARM64_RETAA_MASK) == ARM64_RETAA || (word & ARM64_BRK_MASK) == ARM64_BRK);
}

static void consider(struct search *search, uint64_t source, uint64_t target, bool is_jump)
{
    uint64_t offset = target - search->code->address;
    if (offset >= search->code->size || is_jump != (search->known != NULL) ||
        search->is_listed[offset / 8] >> offset % 8 & 1 ||
        (is_jump && function_starts_before(search->known, offset) ==
                        function_starts_before(search->known, source - search->code->address)))
        return;
    search->is_listed[offset / 8] |= (uint8_t)(1 << offset % 8);
    if (follows_an_end(search->code, target))
        vector_add(search->found, (uint32_t)offset);
}

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (uint64_t)((int64_t)((uint64_t)word << (64 - lowest - width)) >> (64 - width));
}

static void search_arm64(struct search *search, uint64_t address, const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t distance = signed_field(word, 5, 19) << 2 | (word >> 29 & 3);
    uint32_t branch = word & ARM64_BRANCH_MASK;
    if (branch == ARM64_B || branch == ARM64_BL)
        consider(search, address, address + signed_field(word, 0, 26) * ARM64_INSTRUCTION,
                 branch == ARM64_B);
    else if ((word & ARM64_ADDRESS_MASK) == ARM64_ADRP)
        search->pages[word % ARM64_REGISTERS] = (address / ARM64_PAGE + distance) * ARM64_PAGE;
    else if ((word & ARM64_ADD_MASK) == ARM64_ADD &&
             word % ARM64_REGISTERS == (word >> 5) % ARM64_REGISTERS) {
        consider(search, address, search->pages[word % ARM64_REGISTERS] + (word >> 10) % ARM64_PAGE,
                 false);
        search->pages[word % ARM64_REGISTERS] = 0;
    }
}

static void search_x64(struct search *search, uint64_t address, const uint8_t *bytes)
{
    bool is_lea = bytes[0] == X64_LEA && (bytes[1] & X64_MODRM_MASK) == X64_FROM_RIP;
    int32_t distance;
    if (!is_lea && bytes[0] != X64_CALL && bytes[0] != X64_JUMP)
        return;
    memcpy(&distance, bytes + 1 + is_lea, sizeof distance);
    consider(search, address, address + X64_BRANCH_SIZE + is_lea + (uint64_t)distance,
             bytes[0] == X64_JUMP);
}

static void search_all(struct search *search)
{
    const struct code_section *code = search->code;
    bool is_arm64 = code->arch == JITUNWIND_ARCH_ARM64;
    for (uint64_t at = 0; at < code->size; at += CHUNK) {
        uint8_t bytes[CHUNK + OVERLAP] = {0};
        size_t size = code->size - at < sizeof bytes ? code->size - at : sizeof bytes;
        if (!code->peek(code->address + at, bytes, size))
            continue;
        for (size_t i = 0; i < size && i < CHUNK; i += is_arm64 ? ARM64_INSTRUCTION : 1)
            (is_arm64 ? search_arm64 : search_x64)(search, code->address + at + i, bytes + i);
    }
}

static int ascending(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void function_starts_find(const struct code_section *code, struct function_starts *starts)
{
    struct function_starts by_jumps = {0};
    struct search search = {.code = code, .found = starts};
    search.is_listed = code->size <= LARGEST_SECTION ? calloc(code->size / 8 + 1, 1) : NULL;
    if (!search.is_listed) {
        starts->failed = true;
        return;
    }
    search_all(&search);
    vector_sort(starts, ascending);
    search.known = starts;
    search.found = &by_jumps;
    search_all(&search);
    for (size_t i = 0; i < by_jumps.count; i++)
        vector_add(starts, by_jumps.items[i]);
    vector_sort(starts, ascending);
    vector_free(&by_jumps);
    free(search.is_listed);
}
