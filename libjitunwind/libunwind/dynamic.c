/* Copies the entries that programs give to libunwind's _U_dyn_register into our registry, with one
 * range for each FDE. libunwind holds the lock of its list while it calls the register and cancel
 * functions here. */
#define UNW_LOCAL_ONLY
#include "formats/eh_frame.h"
#include "registry/readers.h"
#include "sources/ranges.h"

#include <libunwind.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_SHIFT = 48, LONGEST_NAME = 1024, LARGEST_ENTRY = 1 << 24 };

static struct ranges ranges;
static bool has_overlaps; /* if so, some entries in libunwind's list may be hidden by newer ones */

/* A range's cookie is its entry's address, with a tag in the top bits. The tag tells this copy's
 * ranges from those of other owners. */
static uint64_t tag(void)
{
    return ((uintptr_t)&ranges * GOLDEN_RATIO | UINT64_C(0xf) << 60) >> TAG_SHIFT;
}

static size_t entry_size(uint64_t address, struct entry_header *header)
{
    return memory_read_checked(address, header, sizeof *header) && header->length < LARGEST_ENTRY &&
                   header->length >= sizeof header->cie_distance
               ? sizeof header->length + header->length
               : 0;
}

/* Copies an FDE with its CIE straight before it, and makes that the method's information. The
 * caller frees the result. */
static void *copy_fde(uint64_t fde, uint64_t load_offset, struct jitunwind_method *method)
{
    struct entry_header header;
    size_t fde_size = entry_size(fde, &header);
    uint64_t cie = fde_size ? fde + sizeof header.length - header.cie_distance : 0;
    size_t cie_size = entry_size(cie, &header);
    uint8_t *info = cie_size ? malloc(cie_size + fde_size) : NULL;
    if (info && memory_read_checked(cie, info, cie_size) &&
        memory_read_checked(fde, info + cie_size, fde_size)) {
        uint32_t distance = (uint32_t)(cie_size + sizeof header.length);
        memcpy(info + distance, &distance, sizeof distance);
        method->format = JITUNWIND_EH_FRAME;
        method->info = info;
        method->info_size = cie_size + fde_size;
        method->info_address = fde - cie_size + load_offset;
    }
    return info;
}

/* Stock libunwind reads the name only on request, so a program may have left the pointer unset. It
 * is therefore read through the kernel. */
static const char *copy_name(const unw_dyn_info_t *entry, char name[LONGEST_NAME])
{
    struct windows windows;
    struct reader memory = reader_over_process(&windows, &BUDGET_UNLIMITED);
    windows_clear(&windows);
    bool has_name = entry->format == UNW_INFO_FORMAT_DYNAMIC;
    name[has_name ? reader_get_some(&memory, entry->u.pi.name_ptr, name, LONGEST_NAME - 1) : 0] =
        '\0';
    return name;
}

static void add_range(const unw_dyn_info_t *entry, uint64_t start, uint64_t end, uint64_t fde)
{
    start = start > entry->start_ip ? start : entry->start_ip;
    end = end < entry->end_ip ? end : entry->end_ip;
    if (start >= end)
        return;
    struct jitunwind_method method = {.code = memory_at(start),
                                      .code_size = end - start,
                                      .cookie = tag() << TAG_SHIFT | (uintptr_t)entry};
    char name[LONGEST_NAME];
    method.name = copy_name(entry, name);
    void *info = fde ? copy_fde(fde, entry->load_offset, &method) : NULL;
    ranges_replace(&ranges, method);
    free(info);
}

static void add_table(const unw_dyn_info_t *entry)
{
    const unw_dyn_remote_table_info_t *table = &entry->u.rti;
    uint64_t base = entry->load_offset +
                    (entry->format == UNW_INFO_FORMAT_IP_OFFSET ? entry->start_ip : table->segbase);
    struct fde_index_entry rows[2];
    for (uint64_t i = 0; i < table->table_len; i++) {
        size_t count = i + 1 < table->table_len ? 2 : 1;
        if (!memory_read_checked(table->table_data + i * sizeof *rows, rows, count * sizeof *rows))
            return;
        add_range(entry, base + (uint64_t)rows[0].start,
                  count == 2 ? base + (uint64_t)rows[1].start : entry->end_ip,
                  table->segbase + (uint64_t)rows[0].fde);
    }
}

/* Only the two table formats are read. Code in the other formats is analysed, since libunwind
 * itself cannot read them either. */
static void add(const unw_dyn_info_t *entry)
{
    if (entry->format == UNW_INFO_FORMAT_REMOTE_TABLE || entry->format == UNW_INFO_FORMAT_IP_OFFSET)
        add_table(entry);
    else
        add_range(entry, entry->start_ip, entry->end_ip, 0);
}

JITUNWIND_API void _U_dyn_provider_register(const unw_dyn_info_t *entry)
{
    has_overlaps |= ranges_overlap(&ranges, entry->start_ip, entry->end_ip);
    add(entry);
}

/* Registers again the entries that a cancelled one was hiding. The newest entry must win, so they
 * are added from the oldest on. */
static void restore_shadowed(const unw_dyn_info_t *newest, uint64_t start, uint64_t end)
{
    const unw_dyn_info_t *entry = newest;
    while (entry && entry->next)
        entry = entry->next;
    for (; entry; entry = entry->prev) {
        if (entry->start_ip < end && start < entry->end_ip) {
            add(entry);
            start = entry->start_ip < start ? entry->start_ip : start;
            end = entry->end_ip > end ? entry->end_ip : end;
        }
    }
}

JITUNWIND_API void _U_dyn_provider_cancel(const unw_dyn_info_t *entry, const unw_dyn_info_t *rest)
{
    ranges_remove(&ranges, entry->start_ip, entry->end_ip);
    if (has_overlaps)
        restore_shadowed(rest, entry->start_ip, entry->end_ip);
    readers_close_epoch();
    readers_wait_for((uintptr_t)entry);
}

static bool is_ours(uint64_t cookie)
{
    return cookie >> TAG_SHIFT == tag();
}

static uint64_t entry_in(uint64_t cookie)
{
    return cookie % (UINT64_C(1) << TAG_SHIFT);
}

/* Looks up an address. If one of our entries describes it, this borrows the entry, so that
 * _U_dyn_cancel waits for this reader. */
static bool look_up_and_borrow(int slot, unw_word_t ip, struct jitunwind_code *code)
{
    if (jitunwind_lookup(memory_at(ip), code, NULL, 0) != 0)
        return false;
    uint64_t cookie = code->cookie;
    if (!is_ours(cookie))
        return true;
    readers_borrow(slot, entry_in(cookie));
    return jitunwind_lookup(memory_at(ip), code, NULL, 0) == 0 && code->cookie == cookie;
}

JITUNWIND_API int _U_dyn_provider_get_proc_info(unw_word_t ip, unw_proc_info_t *info,
                                                unw_dyn_extractor_t *extract, void *argument)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    int slot = readers_enter();
    if (slot < 0)
        return -UNW_ENOMEM;
    int result = look_up_and_borrow(slot, ip, &code) ? 0 : -UNW_ENOINFO;
    if (result == 0 && is_ours(code.cookie))
        result = extract((unw_dyn_info_t *)entry_in(code.cookie), argument);
    else if (result == 0)
        *info = (unw_proc_info_t){.start_ip = code.function ? code.function : code.start,
                                  .end_ip = code.function ? code.function + code.function_size
                                                          : code.start + code.size,
                                  .format = UNW_INFO_FORMAT_DYNAMIC};
    readers_leave(slot);
    return result;
}

/* Only the active copy of the library resets its reader slots after a fork. This copy uses its own
 * slots even if it is not the active one, so it must reset them too. */
__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, readers_reset);
}
