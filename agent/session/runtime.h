/* What a session needs from the managed runtime that it profiles. agent/runtimes/ has the
 * implementations. A runtime also registers its code with the library, under cookies from
 * code_history.h, and submits samples for its events to the queue. */
#pragma once

#include "agent/settings/settings.h"

#include <sys/types.h>

struct async_callers;
struct catalog;
struct jitunwind_walk_options;
struct sample;
struct sampled_code; /* see frames.h */
struct session;

/* When and where an object was allocated. */
struct heap_birth {
    uint32_t last_started; /* the number of the latest garbage collection to have started */
    bool is_old;           /* it is in a heap that only a full collection examines */
};

/* The numbers of the latest garbage collections to have finished. */
struct collections_done {
    uint32_t any;
    uint32_t full;
};

/* A function is called on the worker thread, unless its comment says otherwise. All are required,
 * except that a runtime needs none for events, images or the heap if it has no such things. */
struct runtime {
    const char *name;
    const char *version;
    /* Any address in the runtime's own library. If it is NULL, the runtime's handling of signals is
     * not known, and is left alone. */
    const void *library;
    const char *unknown_code; /* the name of a frame that is in no library and is not registered */

    /* The name of the application, or NULL until that is known. */
    const char *(*application)(struct runtime *runtime);

    /* Optional: whether the session must end. */
    bool (*has_ended)(struct runtime *runtime);

    /* Optional, for a runtime that does not announce its code: registers what is new, before
     * samples are named. Returns whether an address may have a new name. */
    bool (*update_code)(struct runtime *runtime);
    /* Adds the name of the method at an address in a precompiled image. Returns false if there is
     * none. */
    bool (*add_precompiled_name)(struct runtime *runtime, struct text *name, uint64_t address);
    /* Registers the method at an address, if there is one that no callback has announced. */
    void (*register_code_at)(struct runtime *runtime, uint64_t address);
    /* Optional: if unregistered code is a copy of registered code, returns the address in that
     * code. Otherwise it returns 0. */
    uint64_t (*find_original)(struct runtime *runtime, uint64_t address);
    /* Whether an address, in code with this cookie, is in an exception handler that its own method
     * calls like a function. */
    bool (*is_funclet)(struct runtime *runtime, uint64_t address, uint64_t cookie);
    /* Optional: adds the frames that the source has at an address in registered code, and returns
     * the innermost one's location. It returns 0 if it knows no more than the code's name. */
    uint32_t (*locate_source)(struct runtime *runtime, struct catalog *catalog,
                              struct sampled_code *code);

    /* Optional: adds the name of the stub at an address that is in no method and no library.
     * Returns false if its kind is not known. */
    bool (*add_stub_name)(struct runtime *runtime, struct text *name, uint64_t address);
    /* Optional: adds frames to a named stack that say what the runtime's own code is doing, at most
     * MOST_WORK_FRAMES of them. Returns the new depth. */
    size_t (*mark_work)(struct session *session, const struct sample *sample, uint32_t *locations,
                        size_t depth);

    /* Optional: the methods that await a resumed async method. The first function notes them in a
     * sample that has just been walked with these options. It runs on the thread that walked, and
     * is signal-safe. The second names them. */
    void (*trace_async_callers)(struct runtime *runtime, struct sample *sample,
                                const struct jitunwind_walk_options *options);
    void (*name_async_callers)(struct runtime *runtime, const struct sample *sample,
                               struct async_callers *callers);

    /* Adds a thread's whole name, given the shortened one that the kernel had a moment ago. */
    void (*add_thread_name)(struct runtime *runtime, struct text *name, pid_t id,
                            const char *kernel_name);
    bool (*is_collector_thread)(const char *kernel_name);

    /* Starts the events that the settings' types of profile need, from the session's first thread.
     */
    void (*start_events)(struct runtime *runtime, const struct settings *settings);
    /* From any thread, before the runtime shuts down. */
    void (*cancel_events)(struct runtime *runtime);
    /* While the application goes on. The worker may call nothing else here afterwards. */
    void (*stop_events)(struct runtime *runtime);
    /* If waits for some kind of lock send no events, returns the name of the frame that threads
     * wait in. Otherwise it returns NULL. */
    const char *(*unreported_lock_frame)(struct runtime *runtime);

    /* For the live heap. The handles are the weak ones in allocation samples. */
    struct collections_done (*collections_done)(struct runtime *runtime);
    bool (*is_alive)(struct runtime *runtime, void *handle);
    void (*destroy_handle)(struct runtime *runtime, void *handle);
};
