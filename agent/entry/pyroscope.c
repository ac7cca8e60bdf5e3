/* What Pyroscope's NuGet package imports. One that was missing would throw into the application. */
#include "agent/entry/entry.h"
#include "agent/outputs/sender.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/session/queue.h"

#include <dlfcn.h>
#include <string.h>

/* The loader learns a library's name when a search for that name finds it. The stub with the
 * package's older name needs both files, and so has them searched for in its own folder. */
void pyroscope_claim_names(void)
{
    Dl_info self;
    struct text path = {0};
    if (!dladdr((const void *)pyroscope_claim_names, &self) || !self.dli_fname ||
        strcmp(path_leaf(self.dli_fname), "Pyroscope.Profiler.Native.so") != 0)
        return;
    text_format(&path, "%.*sDatadog.Profiler.Native.so",
                (int)(path_leaf(self.dli_fname) - self.dli_fname), self.dli_fname);
    if (!path.failed && !dlopen(path.bytes, RTLD_LAZY))
        log_line(LOG_INFO, "Pyroscope's package may need LD_LIBRARY_PATH: %s", dlerror());
    text_free(&path);
}

/* The package does nothing unless this matches its own. */
ENTRY const char *GetPyroscopeProfilerVersion(void)
{
    return runtime_package_version();
}

ENTRY const void *GetNativeProfilerIsReadyPtr(void)
{
    static const uint8_t is_ready = 1;
    return &is_ready;
}

ENTRY volatile void *GetPointerToNativeTraceContext(void)
{
    struct context *context = context_current();
    return context ? &context->span : NULL;
}

ENTRY void SetDynamicTag(const char *name, const char *value)
{
    context_set_label(name, value);
}

ENTRY void ClearDynamicTags(void)
{
    context_clear_labels();
}

ENTRY void SetCPUTrackingEnabled(int32_t is_enabled)
{
    samples_pause(KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL), !is_enabled);
}

ENTRY void SetAllocationTrackingEnabled(int32_t is_enabled)
{
    samples_pause(KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP), !is_enabled);
}

ENTRY void SetContentionTrackingEnabled(int32_t is_enabled)
{
    samples_pause(KIND_BIT(PROFILE_LOCK), !is_enabled);
}

ENTRY void SetExceptionTrackingEnabled(int32_t is_enabled)
{
    samples_pause(KIND_BIT(PROFILE_EXCEPTION), !is_enabled);
}

ENTRY void SetPyroscopeBasicAuth(const char *user, const char *password)
{
    sender_authenticate(user, password, NULL);
}

ENTRY void SetPyroscopeAuthToken(const char *token)
{
    sender_authenticate(NULL, NULL, token);
}

/* A leftover from Datadog's tracer. Pyroscope names a service by its settings alone. */
ENTRY void SetApplicationInfoForAppDomain(const char *runtime, const char *service,
                                          const char *environment, const char *version)
{
    (void)runtime;
    (void)service;
    (void)environment;
    (void)version;
}
