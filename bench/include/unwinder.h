/* A contestant. To add one, put a file in bench/unwinders/ that defines `unwinder`. It is built as
 * a shared library of its own; if it needs others, name them in bench/build.mk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct unwinder {
    const char *name;
    /* Optional. Called on the thread that will be walked, with an address above all its frames. */
    void (*prepare)(uintptr_t stack_top);
    /* Stores the interrupted PC and then return addresses, and returns their count. With no
     * context it starts here, and may store frames of its own first. */
    int (*walk)(ucontext_t *context, void **pcs, int max);
    /* Optional. Whether it would tell a user that its last walk reached the thread's entry. */
    bool (*claims_complete)(ucontext_t *context);
    /* Its walks can take milliseconds, so it is asked at only some instructions. */
    bool is_slow;
};

extern const struct unwinder unwinder __attribute__((visibility("default")));
