/* pprof in parts, for a server that limits what it takes at once. */
#pragma once

#include "profile/model/profile.h"

struct pprof_part {
    uint32_t next_stack; /* the first to write, and afterwards the first that is left */
    uint32_t most_stacks;
    size_t most_bytes;   /* before compression; the last stack may go over */
    size_t most_depth;   /* a deeper stack keeps its inner frames, under cut_root */
    uint32_t cut_root;   /* a location */
    bool is_for_server;  /* so values go under their aliases too */
    bool is_plain;       /* so it is not compressed */
    const char *skipped; /* labels that every stack starts with, and that are left out */
    size_t skipped_size;
};

#define PPROF_WHOLE                                                                                \
    ((struct pprof_part){.most_stacks = UINT32_MAX, .most_bytes = SIZE_MAX, .most_depth = SIZE_MAX})

/* Adds a whole pprof that has only the names which its stacks need. */
void pprof_write_part(const struct profile *profile, struct pprof_part *part, struct text *file);
