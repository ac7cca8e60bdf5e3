/* The maps are described in docs/design/datacontracts/ExecutionManager.md in dotnet/runtime. */
#include "agent/runtimes/clr/work/stub_blocks.h"

enum {
    MAP_LEVELS = 5,
    MAP_LOWEST_BIT = 17,
    MAP_LEVEL_BITS = 8,
    MOST_FRAGMENTS = 16,
    SECTION_IS_CODE_HEAP = 2,
    BYTES_FOR_NIBBLE = 32,
    NIBBLES_IN_WORD = 8,
    CODE_ALIGNMENT = 4,
    FIRST_POINTER_NIBBLE = 9,
    LARGEST_BLOCK = 64 << 10,
    FIRST_KNOWN_VERSION = 8,
    FIRST_WITHOUT_PRECODE_BLOCKS = 11,
    LAST_KNOWN_VERSION = 11,
};

/* RangeSectionFragment, RangeSection and HeapList, as far as they are needed. */
struct fragment {
    uint64_t next, start, end, section;
};

struct section {
    uint64_t start, end;
    uint32_t flags;
    uint64_t manager, module, heap;
};

struct heap {
    uint64_t next, owner, start, end, map_base, map;
};

/* The lowest bit of a pointer in the map marks collectible code. */
static uint64_t without_tag(uint64_t pointer)
{
    return pointer & ~UINT64_C(1);
}

static bool find_heap(peek_function *peek, uint64_t range_map, uint64_t address, struct heap *heap)
{
    struct fragment fragment = {.next = range_map};
    struct section section;
    for (unsigned level = MAP_LEVELS; level-- > 0;) {
        uint8_t index = (uint8_t)(address >> (MAP_LOWEST_BIT + level * MAP_LEVEL_BITS));
        if (!without_tag(fragment.next) ||
            !peek(without_tag(fragment.next) + index * sizeof(uint64_t), &fragment.next,
                  sizeof(uint64_t)))
            return false;
    }
    for (int i = 0; address < fragment.start || address >= fragment.end; i++) {
        if (i == MOST_FRAGMENTS || !peek(without_tag(fragment.next), &fragment, sizeof fragment))
            return false;
    }
    return peek(fragment.section, &section, sizeof section) &&
           section.flags & SECTION_IS_CODE_HEAP && section.start <= address &&
           address < section.end && peek(section.heap, heap, sizeof *heap) &&
           heap->start <= address && address < heap->end && heap->map_base <= heap->start;
}

/* The heap's nibble map says where each method or block starts. Returns 0 if none is near. */
static uint64_t find_block(peek_function *peek, const struct heap *heap, uint64_t address)
{
    uint64_t offset = address - heap->map_base;
    uint64_t last = offset / BYTES_FOR_NIBBLE;
    uint32_t word = 0;
    for (uint64_t back = 0; back <= last && back < LARGEST_BLOCK / BYTES_FOR_NIBBLE; back++) {
        uint64_t index = last - back;
        bool is_new_word = back == 0 || index % NIBBLES_IN_WORD == NIBBLES_IN_WORD - 1;
        if (is_new_word &&
            !peek(heap->map + index / NIBBLES_IN_WORD * sizeof word, &word, sizeof word))
            return 0;
        uint32_t lowest = word % 16;
        if (lowest >= FIRST_POINTER_NIBBLE) /* from .NET 10, the whole word may give the start */
            return heap->map_base + (word - lowest) +
                   (uint64_t)(lowest - FIRST_POINTER_NIBBLE) * CODE_ALIGNMENT;
        uint64_t nibble = (word >> 4 * (NIBBLES_IN_WORD - 1 - index % NIBBLES_IN_WORD)) % 16;
        uint64_t start = index * BYTES_FOR_NIBBLE + (nibble - 1) * CODE_ALIGNMENT;
        if (nibble && start <= offset)
            return heap->map_base + start;
    }
    return 0;
}

const char *stub_blocks_kind(peek_function *peek, unsigned major_version, uint64_t range_map,
                             uint64_t address)
{
    /* By StubCodeBlockKind, which a block has in place of a method's pointer to its header. */
    enum { REMOVED_KIND = 2 };
    static const char *const kinds[] = {[1] = "jump",
                                        [3] = "ReadyToRun helper",
                                        [6] = "virtual dispatch",
                                        [7] = "virtual resolve",
                                        [8] = "virtual lookup",
                                        [9] = "vtable call"};
    struct heap heap;
    uint64_t kind;
    if (major_version < FIRST_KNOWN_VERSION || major_version > LAST_KNOWN_VERSION ||
        !find_heap(peek, range_map, address, &heap))
        return NULL;
    uint64_t block = find_block(peek, &heap, address);
    if (!block || block > address || !peek(block - sizeof kind, &kind, sizeof kind))
        return NULL;
    kind += major_version >= FIRST_WITHOUT_PRECODE_BLOCKS && kind >= REMOVED_KIND;
    return kind < sizeof kinds / sizeof *kinds ? kinds[kind] : NULL;
}
