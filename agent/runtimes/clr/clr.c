#include "agent/runtimes/clr/clr.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { ASSEMBLY_TOKEN = 0x20000001, ASSEMBLY_GET_ASSEMBLY_PROPS = 3 };

enum {
    COR_PRF_MONITOR_MODULE_LOADS = 0x4,
    COR_PRF_MONITOR_JIT_COMPILATION = 0x20,
    COR_PRF_MONITOR_EXCEPTIONS = 0x40,
    COR_PRF_MONITOR_THREADS = 0x200,
    COR_PRF_MONITOR_SUSPENDS = 0x10000,
    COR_PRF_HIGH_MONITOR_DYNAMIC_FUNCTION_UNLOADS = 0x4,
    COR_PRF_HIGH_MONITOR_EVENT_PIPE = 0x80,
};

/* ASSEMBLYMETADATA. With no buffers given, the rest is only counts. */
struct assembly_metadata {
    uint16_t version[4];
    uint64_t rest[6];
};

static void read_version(struct clr *clr)
{
    uint16_t parts[4] = {0};
    uint16_t instance;
    uint32_t ignored;
    COM_METHOD(clr->info, INFO_GET_RUNTIME_INFORMATION, uint16_t *, uint32_t *, uint16_t *,
               uint16_t *, uint16_t *, uint16_t *, uint32_t, uint32_t *, wchar *)
    (clr->info, &instance, &ignored, &parts[0], &parts[1], &parts[2], &parts[3], 0, &ignored, NULL);
    clr->major_version = parts[0];
    (void)snprintf(clr->version, sizeof clr->version, "%u.%u.%u", parts[0], parts[1], parts[2]);
}

/* A pinned library is quicker to walk through. The JIT's lies beside the runtime's, unless both are
 * linked into the program. */
void clr_note_jit(struct clr *clr)
{
    Dl_info runtime;
    struct text path = {0};
    if (atomic_exchange(&clr->has_pinned_jit, true) || !dladdr(clr->info->slots, &runtime))
        return;
    text_format(&path, "%.*slibclrjit.so", (int)(path_leaf(runtime.dli_fname) - runtime.dli_fname),
                runtime.dli_fname);
    void *jit = path.failed ? NULL : dlopen(path.bytes, RTLD_LAZY | RTLD_NOLOAD);
    if (jit)
        jitunwind_pin_library(dlsym(jit, "getJit"));
    (void)dlerror();
    text_free(&path);
}

static void note_package(struct clr *clr, clr_id module)
{
    static const struct guid assembly_import = {
        0xee62470b, 0xe94b, 0x424e, {0x9b, 0x7c, 0x2f, 0x00, 0xc9, 0x24, 0x9f, 0x93}};
    struct com_object *metadata = com_open_metadata(clr->info, module, &assembly_import);
    struct assembly_metadata found = {0};
    if (!metadata)
        return;
    if (COM_METHOD(metadata, ASSEMBLY_GET_ASSEMBLY_PROPS, uint32_t, void *, void *, void *, wchar *,
                   uint32_t, void *, struct assembly_metadata *, void *)(
            metadata, ASSEMBLY_TOKEN, NULL, NULL, NULL, NULL, 0, NULL, &found, NULL) >= S_OK) {
        (void)snprintf(clr->package_version, sizeof clr->package_version, "%u.%u.%u",
                       found.version[0], found.version[1], found.version[2]);
        clr->has_package = true;
    }
    com_release(metadata);
}

/* The entry assembly is the first to load after the core library. */
void clr_note_module(struct clr *clr, clr_id module, const char *path)
{
    const char *file = path_leaf(path);
    const char *dot = strrchr(file, '.');
    if (strcmp(file, "System.Private.CoreLib.dll") == 0) {
        async_note_core_library(clr, module);
    } else if (!clr->has_application && dot && dot > file) {
        (void)snprintf(clr->application, sizeof clr->application, "%.*s", (int)(dot - file), file);
        clr->has_application = true;
    }
    if (!clr->has_package && strcmp(file, "Pyroscope.dll") == 0)
        note_package(clr, module);
}

static hresult query(struct clr *clr, struct com_object *unknown, const struct guid *interface)
{
    return COM_METHOD(unknown, SLOT_QUERY_INTERFACE, const struct guid *,
                      struct com_object **)(unknown, interface, &clr->info);
}

/* The high word of the mask is in the high half. */
static uint64_t wanted_event_mask(const struct clr *clr)
{
    unsigned kinds = clr->called_back_for;
    uint32_t low = COR_PRF_MONITOR_MODULE_LOADS | COR_PRF_MONITOR_JIT_COMPILATION |
                   COR_PRF_MONITOR_THREADS | COR_PRF_MONITOR_SUSPENDS;
    uint32_t high = COR_PRF_HIGH_MONITOR_DYNAMIC_FUNCTION_UNLOADS;
    if (kinds && !clr->work.type_loader.is_claimed) /* one class load is enough */
        low |= COR_PRF_MONITOR_CLASS_LOADS;
    /* agent/samplers/cpu/fault_mask.h says why the timers need exceptions. */
    if (kinds & (KIND_BIT(PROFILE_EXCEPTION) | TIMED_KINDS))
        low |= COR_PRF_MONITOR_EXCEPTIONS;
    if (kinds & (KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP) | KIND_BIT(PROFILE_LOCK)))
        high |= COR_PRF_HIGH_MONITOR_EVENT_PIPE;
    return (uint64_t)high << 32 | low;
}

/* Two threads may do this at once. The one that sets a stale mask sees that, and sets it again. */
hresult clr_update_callbacks(struct clr *clr)
{
    uint64_t mask;
    hresult result;
    do {
        mask = wanted_event_mask(clr);
        result = COM_METHOD(clr->info, INFO_SET_EVENT_MASK2, uint32_t,
                            uint32_t)(clr->info, (uint32_t)mask, (uint32_t)(mask >> 32));
    } while (mask != wanted_event_mask(clr));
    return result;
}

hresult clr_ask_for_callbacks(struct clr *clr, unsigned kinds)
{
    /* A later attach may want any kind, and samplers outlive a change of settings. */
    clr->called_back_for =
        clr->is_attached || clr->is_running ? KIND_BIT(PROFILE_KINDS) - 1 : kinds;
    return clr_update_callbacks(clr);
}

void clr_drop_callbacks(struct clr *clr)
{
    clr->called_back_for = 0;
    clr_update_callbacks(clr);
}

unsigned clr_possible_kinds(const struct clr *clr, unsigned kinds)
{
    if (clr->has_handles || !(kinds & KIND_BIT(PROFILE_HEAP)))
        return kinds;
    log_line(LOG_WARN, "no heap profile: it needs .NET 7 or later");
    return kinds & ~KIND_BIT(PROFILE_HEAP);
}

hresult clr_connect(struct clr *clr, struct com_object *unknown, unsigned *kinds)
{
    static const struct guid info12 = {
        0x27b24ccd, 0x1cb1, 0x47c5, {0x96, 0xee, 0x98, 0x19, 0x0d, 0xc3, 0x09, 0x59}};
    static const struct guid info13 = {
        0x6e6c7ee2, 0x0701, 0x4ec2, {0x9d, 0x29, 0x2e, 0x87, 0x33, 0xb6, 0x69, 0x34}};
    hresult result = query(clr, unknown, &info13);
    clr->has_handles = result == S_OK;
    *kinds = clr_possible_kinds(clr, *kinds);
    if (result != S_OK)
        result = query(clr, unknown, &info12);
    if (result == S_OK)
        result = clr_ask_for_callbacks(clr, *kinds);
    if (result != S_OK) {
        log_line(LOG_ERROR, "the runtime refuses the agent (0x%08x); .NET 6 or later is needed",
                 (unsigned)result);
        clr->info = NULL;
        return result;
    }
    clr->runtime.library = clr->info->slots;
    jitunwind_pin_library((const void *)clr->info->slots[SLOT_QUERY_INTERFACE]);
    read_version(clr);
    hijack_start(&clr->hijacks);
    return S_OK;
}
