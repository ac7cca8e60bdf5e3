/* On ARM64, a thread that is blocked in a function with no frame has its return address only in the
 * link register, which the kernel does not show. For the worker alone. */
#pragma once

#include "base/intern.h"
#include "base/vector.h"

#include <jitunwind.h>

enum { MOST_LEAVES = 64 };

struct addresses VECTOR(uint64_t);

/* What earlier searches have found. Start from {0}. */
struct leaf_cache {
    struct intern_table known; /* it numbers the searches */
    struct leaf_search {
        uint64_t lowest; /* that the leaf's start can be; it rises to the nearest that is called */
        uint64_t highest;
        bool is_local; /* it looks only in the leaf's own library */
        struct addresses returns;
    } searches[MOST_LEAVES];
    struct leaf_answer {
        uint64_t pc;
        uint64_t address;
    } answers[MOST_LEAVES];
    int64_t rest_until;
};

void leaf_cache_free(struct leaf_cache *cache);

/* Guesses that return address. It tries each call of the leaf against the stack that the options
 * describe, and succeeds if all the calls that fit are in one caller. */
bool leaf_guess_return(struct leaf_cache *cache, const struct jitunwind_walk_options *options,
                       uint64_t *address);
