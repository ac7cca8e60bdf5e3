/* A stand-in for a tracer, loaded as the runtime's main profiler. It makes the JIT recompile
 * Program.Spin, as tracers do to insert their calls, and prints a message when it has. It accepts
 * any CLSID. */
#include "agent/runtimes/clr/com.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    MONITOR_JIT = 0x20,
    ENABLE_REJIT = 0x40000,
    GET_FUNCTION_INFO = 15,
    REQUEST_REJIT = 73,
    CALLBACK_REJIT_COMPILATION_FINISHED = 85,
    LONGEST_NAME = 64
};

static struct com_object *clr_info;
static clr_id module;
static uint32_t token;

static hresult do_nothing(void)
{
    return S_OK;
}

static hresult answer_query(struct com_object *self, const void *wanted, void **result)
{
    (void)wanted;
    *result = self;
    return S_OK;
}

static hresult initialize(struct com_object *self, struct com_object *runtime)
{
    (void)self;
    clr_info = runtime;
    return COM_METHOD(clr_info, INFO_SET_EVENT_MASK2, uint32_t,
                      uint32_t)(clr_info, MONITOR_JIT | ENABLE_REJIT, 0);
}

static void *request(void *unused)
{
    COM_METHOD(clr_info, REQUEST_REJIT, uint32_t, clr_id *, uint32_t *)
    (clr_info, 1, &module, &token);
    return unused;
}

static hresult compiled(struct com_object *self, clr_id function)
{
    static const struct guid import = {
        0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};
    wchar name[LONGEST_NAME] = {0};
    clr_id owner;
    clr_id its_module = 0;
    uint32_t its_token = 0;
    pthread_t thread;
    (void)self;
    COM_METHOD(clr_info, GET_FUNCTION_INFO, clr_id, clr_id *, clr_id *, uint32_t *)
    (clr_info, function, &owner, &its_module, &its_token);
    struct com_object *metadata = com_open_metadata(clr_info, its_module, &import);
    if (!metadata)
        return S_OK;
    COM_METHOD(metadata, METADATA_GET_METHOD_PROPS, uint32_t, void *, wchar *, uint32_t, void *,
               void *, void *, void *, void *, void *)
    (metadata, its_token, NULL, name, LONGEST_NAME, NULL, NULL, NULL, NULL, NULL, NULL);
    com_release(metadata);
    if (!token && memcmp(name, u"Spin", sizeof u"Spin") == 0) {
        module = its_module;
        token = its_token;
        if (pthread_create(&thread, NULL, request, NULL) == 0)
            pthread_detach(thread);
    }
    return S_OK;
}

static hresult recompiled(void)
{
    (void)dprintf(1, "recompiled 1\n");
    return S_OK;
}

static hresult create_instance(struct com_object *self, void *outer, const void *wanted,
                               void **result)
{
    static com_slot *slots[CALLBACK_SLOTS];
    static struct com_object tracer = {slots};
    (void)self;
    (void)outer;
    for (size_t slot = 0; slot < CALLBACK_SLOTS; slot++)
        slots[slot] = (com_slot *)do_nothing;
    slots[SLOT_QUERY_INTERFACE] = (com_slot *)answer_query;
    slots[CALLBACK_INITIALIZE] = (com_slot *)initialize;
    slots[CALLBACK_JIT_COMPILATION_FINISHED] = (com_slot *)compiled;
    slots[CALLBACK_REJIT_COMPILATION_FINISHED] = (com_slot *)recompiled;
    return answer_query(&tracer, wanted, result);
}

__attribute__((visibility("default"))) hresult DllGetClassObject(const void *class_id,
                                                                 const void *wanted, void **result)
{
    static com_slot *const slots[FACTORY_SLOTS] = {(com_slot *)answer_query, (com_slot *)do_nothing,
                                                   (com_slot *)do_nothing,
                                                   (com_slot *)create_instance};
    static struct com_object factory = {slots};
    (void)class_id;
    return answer_query(&factory, wanted, result);
}
