/* The functions that Pyroscope's NuGet package imports. If one were missing, the package would
 * throw an exception into the application. */
#include "agent/entry/entry.h"

#include "agent/entry/profiler.h"

#include <dlfcn.h>
#include <string.h>

/* The loader learns a library's name when a search for that name finds it. The stub with the
 * package's older name needs both files, and so has them searched for in its own directory. */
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
    const struct clr_profiler *profiler = the_agent.clr_profiler;
    /* 1.4.0 is the first version that asks. */
    return profiler && profiler->clr.has_package ? profiler->clr.package_version : "1.4.0";
}

ENTRY const void *GetNativeProfilerIsReadyPtr(void)
{
    static const uint8_t is_ready = 1;
    return &is_ready;
}

ENTRY volatile void *GetPointerToNativeTraceContext(void)
{
    struct label_context *context =
        entry_may_lock() ? thread_labels_current(&the_agent.labels) : NULL;
    return context ? &context->span : NULL;
}

ENTRY void SetDynamicTag(const char *name, const char *value)
{
    if (entry_may_lock())
        thread_labels_set(&the_agent.labels, name, value);
}

ENTRY void ClearDynamicTags(void)
{
    thread_labels_clear(&the_agent.labels);
}

ENTRY void SetCPUTrackingEnabled(int32_t is_enabled)
{
    queue_pause(&the_agent.queue, KIND_BIT(PROFILE_CPU) | KIND_BIT(PROFILE_WALL), !is_enabled);
}

ENTRY void SetAllocationTrackingEnabled(int32_t is_enabled)
{
    queue_pause(&the_agent.queue, KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP), !is_enabled);
}

ENTRY void SetContentionTrackingEnabled(int32_t is_enabled)
{
    queue_pause(&the_agent.queue, KIND_BIT(PROFILE_LOCK), !is_enabled);
}

ENTRY void SetExceptionTrackingEnabled(int32_t is_enabled)
{
    queue_pause(&the_agent.queue, KIND_BIT(PROFILE_EXCEPTION), !is_enabled);
}

ENTRY void SetPyroscopeBasicAuth(const char *user, const char *password)
{
    if (entry_may_lock())
        application_set_credentials(&the_agent.application, user, password, NULL);
}

ENTRY void SetPyroscopeAuthToken(const char *token)
{
    if (entry_may_lock())
        application_set_credentials(&the_agent.application, NULL, NULL, token);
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
