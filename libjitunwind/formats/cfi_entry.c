/* Parses the headers of CIEs and FDEs. The Linux Standard Base describes their layout, under
 * "Exception Frames". */
#include "formats/cfi.h"

enum { LONGEST_AUGMENTATION = 8, CIE_VERSION_1 = 1, CIE_VERSION_3 = 3, CIE_VERSION_4 = 4 };

static uint64_t any_number(struct stream *stream, uint8_t encoding)
{
    switch (encoding & DW_EH_PE_FORMAT_MASK) {
    case DW_EH_PE_UDATA4:
        return stream_fixed(stream, sizeof(uint32_t));
    case DW_EH_PE_ABSPTR:
    case DW_EH_PE_UDATA8:
    case DW_EH_PE_SDATA8:
        return stream_fixed(stream, sizeof(uint64_t));
    case DW_EH_PE_SDATA2:
        return (uint64_t)(int16_t)stream_fixed(stream, sizeof(int16_t));
    case DW_EH_PE_UDATA2:
        return stream_fixed(stream, sizeof(uint16_t));
    case DW_EH_PE_ULEB128:
        return stream_unsigned(stream);
    case DW_EH_PE_SLEB128:
        return stream_signed(stream);
    default:
        stream_fail(stream);
        return 0;
    }
}

static inline uint64_t encoded_number(struct stream *stream, uint8_t encoding)
{
    if ((encoding & DW_EH_PE_FORMAT_MASK) == DW_EH_PE_SDATA4) /* by far the commonest */
        return (uint64_t)(int32_t)stream_fixed(stream, sizeof(int32_t));
    return any_number(stream, encoding);
}

static inline uint64_t encoded_pointer(struct stream *stream, uint8_t encoding)
{
    unsigned relative_to = encoding & ~(unsigned)DW_EH_PE_FORMAT_MASK;
    uint64_t base = relative_to == DW_EH_PE_PCREL ? stream_address(stream) : 0;
    if (relative_to != DW_EH_PE_PCREL && relative_to != DW_EH_PE_ABSPTR)
        stream_fail(stream);
    return base + encoded_number(stream, encoding);
}

uint64_t cfi_pointer(struct stream *stream, uint8_t encoding)
{
    return encoded_pointer(stream, encoding);
}

/* DWARF's 64-bit format is refused, because its length field reads as too large. */
static inline bool read_header(struct reader *info, uint64_t address, struct entry_header *header,
                               uint64_t *end)
{
    if (!reader_get(info, address, header, sizeof *header) ||
        header->length < sizeof header->cie_distance || header->length > INT32_MAX)
        return false;
    *end = address + sizeof header->length + header->length;
    return *end > address;
}

/* Each letter of the augmentation string after 'z' has its data, in the same order. Parsing stops
 * at an unknown letter. The size of the data still says where the instructions start. */
static void read_augmentation(struct stream *stream, uint64_t letters, struct fde *fde)
{
    uint64_t size = stream_unsigned(stream);
    uint64_t start = stream_address(stream);
    for (; letters; letters >>= 8) {
        uint8_t letter = (uint8_t)letters;
        if (letter == 'R') {
            fde->encoding = stream_byte(stream);
        } else if (letter == 'L') {
            stream_byte(stream);
        } else if (letter == 'P') {
            uint8_t encoding = stream_byte(stream);
            if (encoding != DW_EH_PE_OMIT)
                encoded_number(stream, encoding);
        } else if (letter != 'S' && letter != 'B' && letter != 'G') {
            break;
        }
    }
    stream_skip(stream, size - (stream_address(stream) - start));
}

/* A shortcut for the CIE that compilers write for code with no exception handlers, which has a
 * fixed layout. */
static bool read_common_cie(struct stream *stream, struct fde *fde)
{
    struct {
        char start[sizeof "\1zR"]; /* the version and the augmentation */
        uint8_t code_factor;
        uint8_t data_factor;
        uint8_t return_column;
        uint8_t augmentation_size;
        uint8_t encoding;
    } cie;
    if (stream->run_end - stream->next < (ptrdiff_t)sizeof cie)
        return false;
    memcpy(&cie, stream->next, sizeof cie);
    fde->code_factor = cie.code_factor;
    fde->data_factor = sign_extend(cie.data_factor, LEB128_BITS);
    fde->return_column = cie.return_column;
    fde->encoding = cie.encoding;
    fde->initial = stream_address(stream) + sizeof cie;
    return memcmp(cie.start, "\1zR", sizeof cie.start) == 0 &&
           (cie.code_factor | cie.data_factor) < LEB128_MORE && cie.augmentation_size == 1;
}

static bool open_cie(struct reader *info, uint64_t address, struct fde *fde, bool *is_augmented)
{
    struct entry_header header;
    struct stream stream;
    if (!read_header(info, address, &header, &fde->initial_end) || header.cie_distance != 0)
        return false;
    stream_start(&stream, info, address + sizeof header, fde->initial_end);
    if (read_common_cie(&stream, fde))
        return *is_augmented = true;
    uint8_t version = stream_byte(&stream);
    uint64_t letters = 0;
    for (unsigned count = 0, letter; (letter = stream_byte(&stream)) != 0; count++) {
        if (count == LONGEST_AUGMENTATION)
            return false;
        letters |= (uint64_t)letter << (8 * count);
    }
    *is_augmented = (uint8_t)letters == 'z';
    if ((letters && !*is_augmented) ||
        (version != CIE_VERSION_1 && version != CIE_VERSION_3 && version != CIE_VERSION_4))
        return false;
    if (version == CIE_VERSION_4) /* the sizes of an address and of a segment selector */
        stream_skip(&stream, 2);
    fde->code_factor = stream_unsigned(&stream);
    fde->data_factor = stream_signed(&stream);
    fde->return_column = version == CIE_VERSION_1 ? stream_byte(&stream) : stream_unsigned(&stream);
    fde->encoding = DW_EH_PE_ABSPTR;
    if (*is_augmented)
        read_augmentation(&stream, letters >> 8, fde);
    fde->initial = stream_address(&stream);
    return !stream.has_failed;
}

bool fde_open(struct reader *info, uint64_t address, struct fde *fde)
{
    struct entry_header header;
    struct stream stream;
    bool is_augmented;
    if (!read_header(info, address, &header, &fde->program_end) || header.cie_distance == 0 ||
        !open_cie(info, address + sizeof header.length - header.cie_distance, fde, &is_augmented))
        return false;
    stream_start(&stream, info, address + sizeof header, fde->program_end);
    fde->address = address;
    fde->start = encoded_pointer(&stream, fde->encoding);
    fde->end = fde->start + encoded_number(&stream, fde->encoding);
    if (is_augmented)
        stream_skip(&stream, stream_unsigned(&stream));
    fde->program = stream_address(&stream);
    return !stream.has_failed && fde->end >= fde->start;
}
