/* Gives an address in managed code the frames that the source has there: the method, with its
 * parameter types if it has overloads, and the methods that are inlined into it, each with its file
 * and line.
 *
 * debug_info.c gives the methods and IL offsets at the address, and call_sites.c checks them
 * against the IL. known_methods.c then gives the names, and pdb_files.c the files and lines.
 *
 * All of this runs on the worker, and once for each address that is sampled. Nothing is done when a
 * method is compiled or a module is loaded. */
#pragma once

#include "agent/runtimes/clr/source/known_methods.h"
#include "agent/runtimes/clr/source/pdb_files.h"
#include "agent/session/frames.h"

#include <pthread.h>

struct catalog;

struct sources {
    /* The worker holds this while it uses the ids of methods and modules, and the unloading of a
     * module waits for it. */
    pthread_mutex_t lock;
    uint64_t removals_after_unload; /* the count in the code history, after the latest unloading */
    bool has_seen_tree;             /* of inlined methods, in any method's debug information */
    unsigned reads_without_tree;
    struct known_methods methods;
    struct pdb_files pdbs;
};

/* The implementation of locate_source in `struct runtime`. */
uint32_t source_locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code);
/* Call this when a module starts to unload. */
void source_remove_module(struct clr *clr, clr_id module);
/* Frees the caches. */
void source_forget(struct clr *clr);
