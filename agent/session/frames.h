/* Finds whose code each address in a sample is, and gives it a location in the window's catalog.
 * For the worker. */
#pragma once

#include "agent/session/sample.h"
#include "base/intern.h"

struct session;

/* An address in registered code. */
struct code_address {
    uint64_t address;
    uint64_t cookie;
};

/* A frame, as a sample had it. */
struct sampled_code {
    struct code_address frame;
    struct code_address callee; /* zeros, unless the frame called registered code */
    uint64_t removals;          /* the sample's */
    bool is_too_old;            /* the runtime sets this if it can answer only for a later sample */
};

/* What a stack needs of a frame, in one place, so that most frames cost one cache miss. */
struct recent_frame {
    uint64_t address;
    uint32_t changes;  /* how often the registered code or the libraries had changed */
    uint32_t location; /* the innermost */
    uint32_t name;     /* of the method that the code was compiled for, in the catalog's strings */
    uint16_t round;    /* see past_rounds; 0 if the entry may not be used again */
    uint8_t inlined;   /* the number of methods that are inlined there */
    bool is_registered : 1;
    bool has_registered_callee : 1;
};

enum { RECENT_FRAME_BITS = 12 };

/* The frames that have been named in the window's catalog. Start from {0}. */
struct frame_cache {
    struct intern_table known; /* it must be emptied when the catalog is replaced */
    /* Indexed by a hash of the address. It is cleared whenever `known` is found empty. */
    struct recent_frame recent[1 << RECENT_FRAME_BITS];
    uint16_t past_rounds; /* calls of frames_are_mostly_unused */
    uint32_t used_this_round;
    uint64_t stacks_named;
    uint64_t agent_start; /* of the agent's own code, once that has been looked up */
    uint64_t agent_end;
};

/* Locates a sample's frames from `first` outwards and up to `end`, and returns how many locations
 * that gave. One is 0 if the catalog has no room for it. Inlined methods have locations too, but
 * all of a sample's ranges together give at most DEEPEST_STACK. */
size_t frames_locate_between(struct session *session, const struct sample *sample, uint32_t first,
                             uint32_t end, uint32_t *locations);
/* Whether few of the frames in the cache have been seen since the last call. */
bool frames_are_mostly_unused(struct frame_cache *frames);
