#include "agent/runtimes/clr/runtime.h"

#include "base/text.h"

#include <dlfcn.h>
#include <jitunwind.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_VERSION = 32,
    LONGEST_NAME = 256,
    ASSEMBLY_TOKEN = 0x20000001,
    ASSEMBLY_GET_ASSEMBLY_PROPS = 3
};

/* ASSEMBLYMETADATA. With no buffers given, the rest is only counts. */
struct assembly_metadata {
    uint16_t version[4];
    uint64_t rest[6];
};

static unsigned major_version;
static char version[LONGEST_VERSION];
static char application[LONGEST_NAME];
static char package_version[LONGEST_VERSION];
static atomic_bool has_application;
static atomic_bool has_package;

void runtime_start(void)
{
    jitunwind_pin_library((const void *)clr_info->slots[SLOT_QUERY_INTERFACE]);
    uint16_t parts[4] = {0};
    uint16_t instance;
    uint32_t ignored;
    COM_METHOD(clr_info, INFO_GET_RUNTIME_INFORMATION, uint16_t *, uint32_t *, uint16_t *,
               uint16_t *, uint16_t *, uint16_t *, uint32_t, uint32_t *, wchar *)
    (clr_info, &instance, &ignored, &parts[0], &parts[1], &parts[2], &parts[3], 0, &ignored, NULL);
    major_version = parts[0];
    (void)snprintf(version, sizeof version, "%u.%u.%u", parts[0], parts[1], parts[2]);
}

/* It lies beside the runtime, unless both are in the program. */
void runtime_note_jit(void)
{
    static atomic_flag has_noted = ATOMIC_FLAG_INIT;
    Dl_info runtime;
    struct text path = {0};
    if (atomic_flag_test_and_set(&has_noted) || !dladdr(clr_info->slots, &runtime))
        return;
    text_format(&path, "%.*slibclrjit.so", (int)(path_leaf(runtime.dli_fname) - runtime.dli_fname),
                runtime.dli_fname);
    void *jit = path.failed ? NULL : dlopen(path.bytes, RTLD_LAZY | RTLD_NOLOAD);
    if (jit)
        jitunwind_pin_library(dlsym(jit, "getJit"));
    (void)dlerror();
    text_free(&path);
}

static void note_package(clr_id module)
{
    static const struct guid assembly_import = {
        0xee62470b, 0xe94b, 0x424e, {0x9b, 0x7c, 0x2f, 0x00, 0xc9, 0x24, 0x9f, 0x93}};
    struct com_object *metadata = com_open_metadata(module, &assembly_import);
    struct assembly_metadata found = {0};
    if (!metadata)
        return;
    if (COM_METHOD(metadata, ASSEMBLY_GET_ASSEMBLY_PROPS, uint32_t, void *, void *, void *, wchar *,
                   uint32_t, void *, struct assembly_metadata *, void *)(
            metadata, ASSEMBLY_TOKEN, NULL, NULL, NULL, NULL, 0, NULL, &found, NULL) >= S_OK) {
        (void)snprintf(package_version, sizeof package_version, "%u.%u.%u", found.version[0],
                       found.version[1], found.version[2]);
        has_package = true;
    }
    com_release(metadata);
}

/* The entry assembly is the first to load after the core library. */
void runtime_note_module(clr_id module, const char *path)
{
    const char *file = path_leaf(path);
    const char *dot = strrchr(file, '.');
    if (!has_application && dot && dot > file && strcmp(file, "System.Private.CoreLib.dll") != 0) {
        (void)snprintf(application, sizeof application, "%.*s", (int)(dot - file), file);
        has_application = true;
    }
    if (!has_package && strcmp(file, "Pyroscope.dll") == 0)
        note_package(module);
}

unsigned runtime_major_version(void)
{
    return major_version;
}

const char *runtime_version(void)
{
    return version;
}

bool runtime_has_application(void)
{
    return has_application;
}

const char *runtime_application(void)
{
    return has_application ? application : "dotnet";
}

const char *runtime_package_version(void)
{
    return has_package ? package_version : "1.4.0"; /* the first that asks */
}
