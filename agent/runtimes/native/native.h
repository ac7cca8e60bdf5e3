/* The `struct runtime` of a program that has no CoreCLR: native code, and the code of any JIT that
 * describes it in a perf map or a jitdump. Such a program tells the agent nothing, so it has only
 * CPU and wall profiles. */
#pragma once

#include "agent/runtimes/native/code_files.h"
#include "agent/samplers/stacks/thread_stacks.h"
#include "agent/session/session.h"

/* It is for the worker alone. */
struct native {
    struct runtime runtime;
    struct session *session; /* the caller sets this before the session runs */
    const struct preload_link *link;
    struct code_files files;
    struct thread_stacks stacks;
    unsigned turns_without_threads;
};

void native_init(struct native *native, const struct preload_link *link);
void native_free(struct native *native);
