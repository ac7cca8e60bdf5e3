/* The interface of a contestant, which is an unwinder that the benchmark compares. To add one, put
 * a file in bench/unwinders/ that defines `unwinder`. Each file is built as its own shared library.
 * If it needs other libraries, name them in bench/build.mk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct unwinder {
    const char *name;
    /* Optional. Called on the thread that will be walked, with an address above all its frames. */
    void (*prepare)(uintptr_t stack_top);
    /* Stores the interrupted PC and then the return addresses, and returns their count. If context
     * is NULL, the walk starts at the current position, and may store the unwinder's own frames
     * first. */
    int (*walk)(ucontext_t *context, void **pcs, int max);
    /* Optional. Returns whether the unwinder reports that its last walk reached the thread's entry
     * point. */
    bool (*claims_complete)(ucontext_t *context);
    /* Set this if a walk can take milliseconds. The unwinder is then asked at only some
     * instructions. */
    bool is_slow;
};

extern const struct unwinder unwinder __attribute__((visibility("default")));
