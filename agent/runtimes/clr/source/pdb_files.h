/* Finds each module's Portable PDB when a line is first wanted from it, and looks lines up. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/vector.h"

/* Start from {0}. */
struct pdb_files {
    struct VECTOR(struct module_pdb *) modules;
    size_t embedded_bytes;
    /* From a module and a document's row to its number in `paths`, plus one. */
    struct intern_table documents;
    struct intern_table paths;
};

struct source_line {
    const char *file; /* NULL if it is not known; valid until the next call */
    uint32_t line;    /* 0 if it is not known */
};

bool pdb_files_cover(struct clr *clr, struct pdb_files *files, clr_id module);
/* The token and offset are as for pdb_find_line. */
struct source_line pdb_files_find(struct clr *clr, struct pdb_files *files, clr_id module,
                                  uint32_t token, uint32_t il_offset);
void pdb_files_remove(struct pdb_files *files, clr_id module);
void pdb_files_free(struct pdb_files *files);
