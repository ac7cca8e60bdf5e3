/* Derives the site for a position that is not in the cache. */
#pragma once

#include "walk/site.h"

struct resolution {
    const struct site_request *request;
    struct walk_state *state;
    struct site *site;
    int slot;          /* the caller's slot from readers_enter */
    bool is_cacheable; /* set by resolve */

    /* The remaining fields are resolve's working storage. */
    struct budget budget;
    struct reader code;
    struct reader info;
    struct jitunwind_rule rule;
    const struct elf_module *module;
    struct elf_module module_storage;
    struct fde fde;
    struct cfi_machine machine;
    struct windows windows;
};

/* Fills in the site, except for its compact form. It must run on a scratch stack. Returns STEPPED,
 * even if there is no rule. If it leaves the site to a later call, it returns
 * JITUNWIND_END_OVER_BUDGET, or JITUNWIND_END_NO_RULE for a request that looks ahead. */
int resolve(struct resolution *work);
