/* The object that CoreCLR loads as its profiler. There is one in a process, which is never freed.
 */
#pragma once

#include "agent/runtimes/clr/clr.h"

struct clr_profiler {
    struct clr clr; /* it is first, so each callback's `self` is this object too */
    com_slot *callback_slots[CALLBACK_SLOTS];
    struct com_object factory;
    com_slot *factory_slots[FACTORY_SLOTS];
    struct settings settings; /* from the environment, or the defaults if it came by an attach */
    bool is_being_attached;   /* the runtime last asked for it by the CLSID of an attach */

    /* For attach.c. */
    struct settings attach_settings;
    struct session *accepted; /* it has been created, and not yet started */
    bool has_caught_up;

    /* For configure.c. */
    char *const *changes; /* environment variables, borrowed until `changed` is posted */
    sem_t changed;
    bool is_change_valid;
};

/* The callbacks InitializeForAttach and ProfilerAttachComplete. agent/protocol/attach.h has the
 * protocol. */
hresult attach_initialize(struct clr_profiler *profiler, struct com_object *runtime,
                          const char *data, uint32_t size);
hresult attach_complete(struct clr_profiler *profiler);
