/* Reads the memory around a method that has just been compiled. The pages that hold its code are
 * certain to be there, and its unwind data mostly lies in them too, so they are read directly. Any
 * other address goes to the safe reader, which costs system calls. */
#pragma once

#include "agent/runtimes/clr/addresses.h"
#include "base/peek.h"

#include <string.h>

struct code_view {
    peek_function *peek;
    uint64_t start; /* of the pages that may be read directly */
    uint64_t end;
};

static inline struct code_view code_view_around(uint64_t code, uint64_t size)
{
    const uint64_t page = SMALLEST_PAGE;
    return (struct code_view){peek_process, code & -page, (code + size + page - 1) & -page};
}

static inline bool code_view_read(const struct code_view *view, uint64_t address, void *buffer,
                                  size_t size)
{
    if (address < view->start || address >= view->end || size > view->end - address)
        return view->peek(address, buffer, size);
    memcpy(buffer, (const void *)(uintptr_t)address, size);
    return true;
}
