/* Builds a struct elf_module from an object's program headers, and finds FDEs in it. */
#include "registry/module.h"

#include "base/build_id.h"
#include "formats/eh_frame.h"

enum { MAX_HEADERS = 128, MAX_NOTES = 16 };

static void find_identity(struct reader *memory, struct range notes, struct identity *identity)
{
    uint64_t at = notes.start;
    Elf64_Nhdr note;
    for (int i = 0; i < MAX_NOTES && range_holds(notes, at + sizeof note); i++) {
        if (!reader_get(memory, at, &note, sizeof note))
            return;
        uint64_t content = build_id_parse_note(&note, &at);
        if (content && note.n_descsz >= sizeof identity->word &&
            reader_get(memory, content, &identity->word, sizeof identity->word))
            identity->extent = extent_of(content, sizeof identity->word);
    }
}

static bool get_header(struct reader *memory, uint64_t headers, unsigned index, Elf64_Phdr *header)
{
    return index < MAX_HEADERS &&
           reader_get(memory, headers + index * sizeof *header, header, sizeof *header);
}

bool module_parse(struct reader *memory, uint64_t bias, uint64_t headers, unsigned count,
                  uint64_t address, struct elf_module *module)
{
    Elf64_Phdr header;
    *module = (struct elf_module){.object = {bias, headers, count}};
    for (unsigned i = 0; i < count && get_header(memory, headers, i, &header); i++) {
        struct range segment = {bias + header.p_vaddr, header.p_filesz};
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X) && range_holds(segment, address)) {
            module->code = segment;
            module->is_readable = header.p_flags & PF_R;
        } else if (header.p_type == PT_GNU_EH_FRAME) {
            module->eh_frame_hdr = segment.start;
        } else if (header.p_type == PT_NOTE) {
            find_identity(memory, segment, &module->identity);
        }
    }
    module->has_build_id = module->identity.extent != 0;
    for (unsigned i = 0; i < count && get_header(memory, headers, i, &header); i++) {
        struct range segment = {bias + header.p_vaddr, header.p_filesz};
        bool is_read_only = (header.p_flags & (PF_R | PF_W)) == PF_R;
        if (header.p_type == PT_LOAD &&
            (module->eh_frame_hdr ? range_holds(segment, module->eh_frame_hdr) : is_read_only))
            module->info = segment;
    }
    return module->code.size > 0;
}

void module_locate_frames(struct elf_module *module, struct budget *budget)
{
    struct reader segment = reader_over_bytes(memory_at(module->info.start), module->info.start,
                                              module->info.size, budget);
    if (!module->eh_frame_hdr && module->info.size)
        module->eh_frame = eh_frame_locate(&segment);
}

bool module_find_fde(const struct elf_module *module, struct reader *info, uint64_t address,
                     struct fde *fde, uint64_t *nearest)
{
    *nearest = module->eh_frame_hdr ? eh_frame_hdr_search(info, module->eh_frame_hdr, address) : 0;
    if (module->eh_frame)
        *nearest = eh_frame_scan(info, module->eh_frame, address);
    return *nearest && fde_open(info, *nearest, fde) && address >= fde->start && address < fde->end;
}
