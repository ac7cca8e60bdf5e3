/* Working out a site that is not in the cache. */
#pragma once

#include "walk/site.h"

struct resolution {
    const struct site_request *request;
    struct walk_state *state;
    struct site *site;
    int slot;          /* the caller is a reader of the registry */
    bool is_cacheable; /* the result */

    /* The rest is resolve's own. */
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

/* On a scratch stack: fills in the site, all but its compact form. Returns STEPPED, even if there
 * is no rule. It returns JITUNWIND_END_OVER_BUDGET, or for a request that looks ahead
 * JITUNWIND_END_NO_RULE, if it has left the site to another call. */
int resolve(struct resolution *work);
