/* Finds the FDE for an address: by a sorted index where there is one, and otherwise by a linear
 * scan. The Linux Standard Base describes .eh_frame and .eh_frame_hdr. */
#include "formats/eh_frame.h"

enum next { NEXT_FDE, NEXT_END, NEXT_MALFORMED };

/* Parses the next FDE, and moves the cursor past it. */
static enum next next_fde(struct reader *info, uint64_t *cursor, struct fde *fde)
{
    uint64_t end = info->address + info->size;
    while (*cursor < end && budget_spend(info->budget, 1)) {
        uint64_t address = *cursor;
        struct entry_header header = {0};
        size_t got = reader_get_some(info, address, &header, sizeof header);
        if (got >= sizeof header.length && header.length == 0)
            break;
        if (got < sizeof header || header.length < sizeof header.cie_distance ||
            header.length > end - address - sizeof header.length)
            return NEXT_MALFORMED;
        *cursor += sizeof header.length + header.length;
        if (header.cie_distance != 0)
            return fde_open(info, address, fde) ? NEXT_FDE : NEXT_MALFORMED;
    }
    return NEXT_END;
}

static bool describes(const struct fde *fde, uint64_t start, uint64_t end)
{
    return fde->start < end && fde->end > start && fde->end > fde->start;
}

bool eh_frame_is_valid(const struct function *function)
{
    uint64_t cursor = function->info_address;
    bool describes_code = false;
    struct cfi_machine machine;
    struct fde fde;
    enum next next;
    while ((next = next_fde(function->info, &cursor, &fde)) == NEXT_FDE) {
        if (!cfi_run(function->info, &fde, UINT64_MAX, &machine)) /* runs every instruction */
            return false;
        describes_code |= describes(&fde, function->start, function->end);
    }
    return next == NEXT_END && describes_code;
}

size_t eh_frame_list(const struct function *function, struct fde_index_entry *entries)
{
    uint64_t cursor = function->info_address;
    size_t count = 0;
    struct fde fde;
    while (next_fde(function->info, &cursor, &fde) == NEXT_FDE) {
        if (!describes(&fde, function->start, function->end))
            continue;
        uint64_t start = fde.start > function->start ? fde.start - function->start : 0;
        if (entries)
            entries[count] = (struct fde_index_entry){
                (int32_t)((int64_t)start + INT32_MIN),
                (int32_t)((int64_t)(fde.address - function->info_address) + INT32_MIN)};
        count++;
    }
    return count;
}

/* Finds the last entry whose start is at most `distance`, by binary search. */
static ALWAYS_INLINE bool search(struct reader *index, uint64_t first, uint64_t count,
                                 int64_t distance, struct fde_index_entry *entry)
{
    int32_t start;
    const uint8_t *run = NULL;
    /* This slower loop runs only until the remaining entries can be read as one run, which is
     * usually so from the start. */
    for (; count > 1 && reader_run(index, first, &run) < count * sizeof *entry;
         count -= count / 2) {
        uint64_t middle = first + count / 2 * sizeof *entry;
        if (!reader_get(index, middle, &start, sizeof start))
            return false;
        first = start <= distance ? middle : first;
    }
    if (count > 1) {
        const uint8_t *low = run;
        for (uint64_t half; (half = count / 2) > 0; count -= half) {
            memcpy(&start, low + half * sizeof *entry, sizeof start);
            low = start <= distance ? low + half * sizeof *entry : low;
        }
        first += (uint64_t)(low - run);
    }
    return count == 1 && reader_get(index, first, entry, sizeof *entry) && entry->start <= distance;
}

static bool find_by_index(const struct function *function, uint64_t address, struct fde *fde)
{
    struct fde_index_entry entry;
    struct reader index = reader_over_bytes(
        function->index, 0, function->index_count * sizeof entry, function->info->budget);
    return search(&index, 0, function->index_count,
                  (int64_t)(address - function->start) + INT32_MIN, &entry) &&
           fde_open(function->info,
                    function->info_address + (uint64_t)((int64_t)entry.fde - INT32_MIN), fde) &&
           describes(fde, address, address + 1);
}

bool eh_frame_find(const struct function *function, uint64_t address, struct fde *fde)
{
    if (function->index)
        return find_by_index(function, address, fde);
    uint64_t cursor = function->info_address;
    while (next_fde(function->info, &cursor, fde) == NEXT_FDE) {
        if (describes(fde, address, address + 1))
            return true;
    }
    return false;
}

bool eh_frame_rule(const struct function *function, struct position position,
                   struct jitunwind_rule *rule)
{
    uint64_t address = position_address(position);
    struct fde fde;
    return eh_frame_find(function, address, &fde) &&
           fde_rule(function->arch, function->info, &fde, address, function->machine, rule) ==
               FDE_HAS_RULE;
}

/* The header of .eh_frame_hdr, in the one layout that linkers write. */
struct search_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

uint64_t eh_frame_hdr_search(struct reader *info, uint64_t header_address, uint64_t address)
{
    struct search_header header;
    struct fde_index_entry entry;
    if (!reader_get(info, header_address, &header, sizeof header) || header.version != 1 ||
        header.eh_frame_encoding != (DW_EH_PE_PCREL | DW_EH_PE_SDATA4) ||
        header.count_encoding != DW_EH_PE_UDATA4 ||
        header.table_encoding != (DW_EH_PE_DATAREL | DW_EH_PE_SDATA4) ||
        !search(info, header_address + sizeof header, header.count,
                (int64_t)(address - header_address), &entry))
        return 0;
    return header_address + (uint64_t)entry.fde;
}

enum { ENTRY_ALIGNMENT = 4, LONGEST_SEARCH = 16 << 10, LOOKS_PER_UNIT = 8 };

/* Recognises a CIE as compilers write it: an id of 0, version 1, and an augmentation that starts
 * with "z". */
static bool is_cie(struct reader *info, uint64_t address)
{
    struct {
        struct entry_header header;
        uint8_t version;
        char augmentation;
    } __attribute__((packed)) cie;
    return reader_get(info, address, &cie, sizeof cie) && cie.header.cie_distance == 0 &&
           cie.version == 1 && cie.augmentation == 'z';
}

/* Searches backwards from `before` for an FDE. With adjoins, the FDE must end exactly there.
 * Returns the address of its CIE, or 0. */
static uint64_t previous_cie(struct reader *info, uint64_t before, bool adjoins)
{
    struct entry_header header;
    budget_spend(info->budget, LONGEST_SEARCH / HASHED_PER_UNIT);
    for (uint64_t at = before - sizeof header;
         before - at < LONGEST_SEARCH && reader_get(info, at, &header, sizeof header);
         at -= ENTRY_ALIGNMENT) {
        uint64_t end = at + sizeof header.length + header.length;
        uint64_t cie = at + sizeof header.length - header.cie_distance;
        if (header.length > sizeof header && (adjoins ? end == before : end <= before) &&
            cie < at && is_cie(info, cie))
            return cie;
    }
    return 0;
}

uint64_t eh_frame_locate(struct reader *segment)
{
    uint64_t end = (segment->address + segment->size) & -(uint64_t)ENTRY_ALIGNMENT;
    uint64_t first = 0;
    for (uint64_t cie = previous_cie(segment, end, false); cie && !budget_is_spent(segment->budget);
         cie = previous_cie(segment, cie, true))
        first = cie;
    return first;
}

uint64_t eh_frame_scan(struct reader *info, uint64_t first, uint64_t address)
{
    struct {
        struct entry_header header;
        int32_t start; /* relative to this field, which is how compilers encode it */
        uint32_t size;
    } fde;
    unsigned looks = 0;
    for (uint64_t at = first; reader_get(info, at, &fde, sizeof fde) && fde.header.length != 0 &&
                              budget_spend(info->budget, ++looks % LOOKS_PER_UNIT == 0);
         at += sizeof fde.header.length + fde.header.length) {
        if (fde.header.cie_distance != 0 &&
            address - (at + sizeof fde.header + (uint64_t)fde.start) < fde.size)
            return at;
    }
    return 0;
}
