/* Reads source files and lines from a Portable PDB. The source is
 * docs/design/specs/PortablePdb-Metadata.md in dotnet/runtime.
 *
 * A file is neither mapped nor loaded. Each lookup reads the few bytes that it needs, so a PDB of
 * any size takes no memory, and one that is truncated meanwhile cannot cause a fault. */
#pragma once

#include "base/metadata_format.h"

enum { PDB_ID_SIZE = 20 };

struct pdb_table {
    uint64_t offset;
    uint32_t count;
    uint32_t row_size;
};

/* The caller sets `memory` or `file`, and `id`. It may open the file anew between calls. */
struct pdb {
    struct span memory; /* the whole PDB, or empty if it is read from the file */
    int file;
    uint8_t id[PDB_ID_SIZE]; /* the one that the assembly expects */
    uint32_t id_offset;
    uint32_t blob_width;
    struct metadata_stream blobs;
    struct pdb_table documents;
    struct pdb_table methods;
};

struct pdb_line {
    uint32_t document; /* a row, counted from 1 */
    uint32_t line;     /* 0 if it is not known */
};

/* Reads the headers. Returns false unless it is a Portable PDB with that id. */
bool pdb_open(struct pdb *pdb);
/* Checks the id again. Call it after reading from a file, which may have been replaced. */
bool pdb_is_current(const struct pdb *pdb);

/* Finds the statement at an IL offset of the method with a MethodDef token. If the offset is
 * IL_UNKNOWN, there is a line only if the method has no other. Returns false if the method has no
 * source. */
bool pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset,
                   struct pdb_line *found);
/* Appends a document's path, as the compiler recorded it. On failure, it may have added a part. */
bool pdb_add_document(const struct pdb *pdb, uint32_t document, struct text *path);
