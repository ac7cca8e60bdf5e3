/* Fuzzes the reader of Portable PDBs. */
#include "fuzz.h"

#include "agent/runtimes/clr/source/debug_info.h"
#include "agent/runtimes/clr/source/pdb.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MOST_METHODS = 64, STEP = 7 };
    struct pdb pdb = {.memory = {data, size}, .file = -1};
    struct span id =
        span_part(pdb.memory, metadata_find_stream(pdb.memory, "#Pdb").offset, PDB_ID_SIZE);
    if (id.size > 0)
        memcpy(pdb.id, id.bytes, id.size);
    if (!pdb_open(&pdb))
        return 0;
    for (uint32_t row = 0; row < MOST_METHODS; row++) {
        struct pdb_line found;
        struct text path = {0};
        if (pdb_find_line(&pdb, row, row % STEP ? row : IL_UNKNOWN, &found))
            pdb_add_document(&pdb, found.document, &path);
        text_free(&path);
    }
    pdb.id[size % PDB_ID_SIZE] ^= 1;
    require(!pdb_open(&pdb));
    return 0;
}
