#include "agent/runtimes/clr/source/debug_directory.h"

#include <zlib.h>

enum { CODEVIEW = 2, EMBEDDED_PORTABLE_PDB = 17, PORTABLE_MINOR_VERSION = 0x504d };
enum { MOST_ENTRIES = 16, GUID_SIZE = 16, CHUNK_SIZE = 4096 };

/* IMAGE_DEBUG_DIRECTORY */
struct entry {
    uint32_t characteristics;
    uint32_t time_stamp;
    uint16_t major_version;
    uint16_t minor_version;
    uint32_t type;
    uint32_t size;
    uint32_t rva;
    uint32_t file_offset;
};

/* The PDB's id is the GUID and then the entry's time stamp. */
static bool read_codeview(const struct pe_image *image, const struct entry *entry,
                          struct pdb_reference *reference)
{
    struct {
        char signature[4];
        uint8_t guid[GUID_SIZE];
        uint32_t age;
        char path[PATH_MAX];
    } record = {0};
    if (entry->size >= sizeof record ||
        !pe_read(image, (struct pe_range){entry->rva, entry->size}, &record) ||
        memcmp(record.signature, "RSDS", sizeof record.signature) != 0)
        return false;
    memcpy(reference->id, record.guid, GUID_SIZE);
    memcpy(reference->id + GUID_SIZE, &entry->time_stamp, sizeof entry->time_stamp);
    const char *backslash = strrchr(record.path, '\\'); /* it may have been built on Windows */
    const char *name = path_leaf(backslash ? backslash + 1 : record.path);
    if (strlen(name) < sizeof reference->file_name)
        memcpy(reference->file_name, name, strlen(name) + 1);
    return true;
}

static void read_embedded(const struct pe_image *image, const struct entry *entry,
                          struct pdb_reference *reference)
{
    struct {
        char signature[4];
        uint32_t size;
    } header;
    const uint32_t size = sizeof header;
    if (entry->size > size && pe_read(image, (struct pe_range){entry->rva, size}, &header) &&
        memcmp(header.signature, "MPDB", sizeof header.signature) == 0) {
        reference->embedded = (struct pe_range){entry->rva + size, entry->size - size};
        reference->embedded_size = header.size;
    }
}

bool debug_directory_read(const struct pe_image *image, struct pdb_reference *reference)
{
    struct entry entries[MOST_ENTRIES];
    struct pe_range directory = image->directories[PE_DEBUG];
    bool has_id = false;
    *reference = (struct pdb_reference){0};
    directory.size = directory.size < sizeof entries ? directory.size : sizeof entries;
    if (!pe_read(image, directory, entries))
        return false;
    for (size_t i = 0; i < directory.size / sizeof *entries; i++) {
        if (!has_id && entries[i].type == CODEVIEW &&
            entries[i].minor_version == PORTABLE_MINOR_VERSION)
            has_id = read_codeview(image, &entries[i], reference);
        else if (entries[i].type == EMBEDDED_PORTABLE_PDB)
            read_embedded(image, &entries[i], reference);
    }
    return has_id;
}

bool debug_directory_unpack(const struct pe_image *image, const struct pdb_reference *reference,
                            uint8_t *pdb)
{
    uint8_t chunk[CHUNK_SIZE];
    struct pe_range rest = reference->embedded;
    z_stream stream = {.avail_out = reference->embedded_size};
    stream.next_out = pdb;
    int status = inflateInit2(&stream, -MAX_WBITS); /* raw deflate */
    while (status == Z_OK && stream.avail_in == 0 && rest.size > 0) {
        const struct pe_range piece = {rest.rva, rest.size < CHUNK_SIZE ? rest.size : CHUNK_SIZE};
        rest = (struct pe_range){rest.rva + piece.size, rest.size - piece.size};
        stream.next_in = chunk;
        stream.avail_in = piece.size;
        status = pe_read(image, piece, chunk) ? inflate(&stream, Z_NO_FLUSH) : Z_DATA_ERROR;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_out == 0;
}
