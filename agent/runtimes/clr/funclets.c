/* A method's body comes first in memory, and its funclets follow it. */
#include "agent/runtimes/clr/funclets.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/xdata.h"
#include "agent/session/code_history.h"

/* The runtime can crash if it is asked about ReadyToRun code that has never run, so it is not asked
 * about the entry before this one. */
static bool is_after_body(struct clr *clr, uint64_t address, const struct jitunwind_code *image)
{
    clr_id method = names_method_at(clr, address);
    uint64_t start = method ? images_method_start(clr, method, image) : 0;
    return start && start < image->function;
}

bool funclets_hold(struct clr *clr, uint64_t address, uint64_t cookie)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    if (!code_look_up(address, &code) || code.cookie != cookie)
        return false;
    if (cookie_is(cookie, COOKIE_IMAGE))
        return is_after_body(clr, address, &code);
    /* Each part of a compiled method is registered with the same cookie. The body of an OSR
     * method may come after a part for its first instruction. */
    return cookie_is(cookie, COOKIE_METHOD) && code_look_up(code.start - 1, &code) &&
           code.cookie == cookie && code.size > XDATA_ENTRY_SIZE;
}
