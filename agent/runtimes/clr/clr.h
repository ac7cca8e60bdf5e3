/* CoreCLR, as the agent sees it through the profiling API.
 *
 * The runtime calls back as it loads modules, compiles methods and starts threads (callbacks.c).
 * Each method's code is registered with the library, with the JIT's unwind data and its name
 * (methods.c), and each ReadyToRun image as one table (images.c). That goes on for the rest of the
 * process's life, whether or not a session is running, so this object is never freed. A session
 * uses it through `struct runtime`.
 *
 * docs/design/coreclr/botr/profiling.md in dotnet/runtime describes the API. */
#pragma once

#include "agent/runtimes/clr/async/async.h"
#include "agent/runtimes/clr/catch_up.h"
#include "agent/runtimes/clr/collectible.h"
#include "agent/runtimes/clr/events.h"
#include "agent/runtimes/clr/hijack.h"
#include "agent/runtimes/clr/images.h"
#include "agent/runtimes/clr/metadata.h"
#include "agent/runtimes/clr/source/source.h"
#include "agent/runtimes/clr/thread_names.h"
#include "agent/runtimes/clr/work/work.h"
#include "agent/session/agent.h"

enum { LONGEST_VERSION = 32, LONGEST_APPLICATION_NAME = 256 };

struct clr {
    struct com_object callbacks; /* it is first, so each callback's `self` is this object */
    struct runtime runtime;
    struct com_object *info; /* the runtime's ICorProfilerInfo12 or 13, or NULL before connecting */
    struct agent *agent;
    const struct settings *settings; /* those for registering methods */
    bool is_attached;
    atomic_bool is_running; /* the application had begun before the session was asked for */
    _Atomic unsigned called_back_for; /* the kinds of profile whose callbacks are wanted */

    unsigned major_version;
    bool has_handles; /* to objects, which the live heap needs */
    char version[LONGEST_VERSION];
    char application[LONGEST_APPLICATION_NAME]; /* the entry assembly's name */
    atomic_bool has_application;
    char package_version[LONGEST_VERSION]; /* of Pyroscope's NuGet package */
    atomic_bool has_package;
    atomic_bool has_pinned_jit;
    _Atomic uint64_t parts_registered; /* ever, and so at least as many as now; relaxed: a count */

    struct metadata_scopes metadata;
    struct collectibles collectibles;
    struct composites composites;
    struct sources sources;
    struct catch_up catch_up;
    struct hijacks hijacks;
    struct thread_names thread_names;
    struct events events;
    struct clr_work work;
    struct async async;
};

static inline struct clr *clr_of(struct runtime *runtime)
{
    return (struct clr *)(void *)((char *)runtime - offsetof(struct clr, runtime));
}

/* Prepares a zeroed object. The settings are borrowed for good, and may be filled in later. */
void clr_init(struct clr *clr, struct agent *agent, const struct settings *settings);
/* Gets the profiling API from the object that the runtime passed, and asks for the callbacks that
 * these kinds of profile need. It takes out any that are not possible. */
hresult clr_connect(struct clr *clr, struct com_object *unknown, unsigned *kinds);
/* Asks again, for other kinds. */
hresult clr_ask_for_callbacks(struct clr *clr, unsigned kinds);
/* Asks again, after one of the callbacks is no longer needed. */
hresult clr_update_callbacks(struct clr *clr);
/* Keeps only the callbacks that the registry needs, so that exceptions cost nothing between
 * sessions. */
void clr_drop_callbacks(struct clr *clr);
/* Leaves out, with a warning, the kinds that this version of the runtime cannot give. */
unsigned clr_possible_kinds(const struct clr *clr, unsigned kinds);
/* Puts the callbacks about modules, methods, threads and events in an ICorProfilerCallback table.
 */
void clr_fill_callbacks(com_slot *slots[CALLBACK_SLOTS]);

/* The JIT has compiled something, and so has been loaded. */
void clr_note_jit(struct clr *clr);
void clr_note_module(struct clr *clr, clr_id module, const char *path);
