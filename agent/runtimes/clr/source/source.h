/* Gives an address in managed code the frames that the source has there: the method, with its
 * parameter types if it has overloads, and the methods that are inlined into it, each with its file
 * and line.
 *
 *   address -> methods and IL offsets (debug_info.c) -> files and lines (pdb_files.c, pdb.c)
 *
 * All of this runs on the worker, and once for each address that is sampled. Nothing is done when a
 * method is compiled or a module is loaded. */
#pragma once

#include "agent/runtimes/clr/source/pdb_files.h"
#include "agent/session/frames.h"

#include <pthread.h>

struct catalog;

struct sources {
    /* The worker holds this while it uses the ids of methods and modules, and the unloading of a
     * module waits for it. */
    pthread_mutex_t lock;
    uint64_t removals_after_unload; /* the count in the code history, after the latest unloading */
    struct known_method *methods;   /* a cache, which is allocated when it is first needed */
    struct pdb_files pdbs;
};

/* The implementation of locate_source in `struct runtime`. */
uint32_t source_locate(struct clr *clr, struct catalog *catalog, struct sampled_code *code);
/* Call this when a module starts to unload, once its methods have been unregistered. */
void source_remove_module(struct clr *clr, clr_id module);
/* Frees the caches. */
void source_forget(struct clr *clr);
