/* Reads what an assembly's debug directory says of its Portable PDB, and unpacks an embedded one.
 * The source is docs/design/specs/PE-COFF.md in dotnet/runtime. */
#pragma once

#include "agent/runtimes/clr/source/pdb.h"
#include "base/pe.h"

#include <limits.h>

struct pdb_reference {
    uint8_t id[PDB_ID_SIZE];
    char file_name[NAME_MAX + 1]; /* without the build machine's directory */
    struct pe_range embedded;     /* the compressed bytes, if there are any */
    uint32_t embedded_size;       /* once they are unpacked */
};

/* Returns false if the assembly was built with no Portable PDB. */
bool debug_directory_read(const struct pe_image *image, struct pdb_reference *reference);
/* `pdb` must have room for embedded_size bytes. */
bool debug_directory_unpack(const struct pe_image *image, const struct pdb_reference *reference,
                            uint8_t *pdb);
