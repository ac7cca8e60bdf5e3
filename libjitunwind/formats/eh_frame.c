/* Finding FDEs. */
#include "formats/eh_frame.h"

enum {
    DW_EH_PE_UDATA4 = 0x03,
    DW_EH_PE_SDATA4 = 0x0b,
    DW_EH_PE_PCREL = 0x10,
    DW_EH_PE_DATAREL = 0x30,
};

enum next { NEXT_FDE, NEXT_END, NEXT_MALFORMED };

/* Advances a cursor past the next FDE. The 64-bit format is refused, as too long. */
static enum next next_fde(struct reader *info, uint64_t *cursor, struct fde *fde)
{
    uint64_t end = info->address + info->size;
    while (*cursor < end) {
        struct entry_header header = {0};
        size_t got = reader_get_some(info, *cursor, &header, sizeof header);
        if (got >= sizeof header.length && header.length == 0)
            break;
        if (got < sizeof header || header.length < sizeof header.cie_distance ||
            header.length > end - *cursor - sizeof header.length)
            return NEXT_MALFORMED;
        fde->address = *cursor;
        *cursor += sizeof header.length + header.length;
        if (header.cie_distance != 0)
            return NEXT_FDE;
    }
    return NEXT_END;
}

bool eh_frame_is_valid(const struct function *function)
{
    uint64_t cursor = function->info_address;
    bool describes_code = false;
    struct fde fde;
    enum next next;
    while ((next = next_fde(function->info, &cursor, &fde)) == NEXT_FDE) {
        struct jitunwind_rule rule;
        /* The last address runs every instruction. */
        if (fde_rule(function->arch, function->info, &fde, UINT64_MAX, &rule) == FDE_MALFORMED)
            return false;
        describes_code |= fde.start < function->end && fde.end > function->start;
    }
    return next == NEXT_END && describes_code;
}

bool eh_frame_rule(const struct function *function, struct position position,
                   struct jitunwind_rule *rule)
{
    uint64_t cursor = function->info_address;
    uint64_t address = position_address(position);
    struct fde fde;
    while (next_fde(function->info, &cursor, &fde) == NEXT_FDE) {
        if (fde_rule(function->arch, function->info, &fde, address, rule) == FDE_HAS_RULE &&
            address >= fde.start && address < fde.end)
            return true;
    }
    return false;
}

/* The one layout that linkers write. */
struct search_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

struct search_entry {
    int32_t start; /* both count from the header */
    int32_t fde;
};

uint64_t eh_frame_hdr_search(struct reader *info, uint64_t header_address, uint64_t address)
{
    struct search_header header;
    if (!reader_get(info, header_address, &header, sizeof header) || header.version != 1 ||
        header.eh_frame_encoding != (DW_EH_PE_PCREL | DW_EH_PE_SDATA4) ||
        header.count_encoding != DW_EH_PE_UDATA4 ||
        header.table_encoding != (DW_EH_PE_DATAREL | DW_EH_PE_SDATA4))
        return 0;
    uint64_t found = 0;
    uint64_t low = 0;
    uint64_t high = header.count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct search_entry entry;
        if (!reader_get(info, header_address + sizeof header + middle * sizeof entry, &entry,
                        sizeof entry))
            return 0;
        if (header_address + (uint64_t)entry.start <= address) {
            found = header_address + (uint64_t)entry.fde;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}
