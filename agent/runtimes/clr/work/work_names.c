#include "agent/runtimes/clr/work/work_names.h"

#include "agent/runtimes/clr/work/entry_points.h"

#include <fnmatch.h>
#include <string.h>

enum { LONGEST_PATTERN = 64 };

#define HELPER(pattern) HELPER_PREFIX pattern " "

/* The first row with a matching pattern applies. Each pattern is followed by a space. */
// clang-format off
static const struct kind {
    const char *frame;
    const char *patterns;
} kinds[] = {
    {ALLOCATION_FRAME, HELPER("NEW*") HELPER("BOX*") STRING_ALLOCATOR " *[._]AllocateNewArray RuntimeTypeHandle[._]InternalAlloc* "},
    {WRITE_BARRIER_FRAME, HELPER("*ASSIGN_REF*") HELPER("ASSIGN_BYREF") "*WriteBarrier* "},
    {"[cast]", HELPER("ISINSTANCEOF*") HELPER("CHKCAST*") HELPER("UNBOX*") "CastHelpers.* *_NoCacheLookup "},
    {EXCEPTION_FRAME, HELPER("*THROW*") HELPER("RNGCHKFAIL") HELPER("OVERFLOW")
                      "SfiInit SfiNext EHEnum* Call*Funclet AppendExceptionStackFrame "},
    {"[lock]", HELPER("MON_*") "Monitor[._]*Enter* Monitor[._]*Exit* "},
    {TYPE_LOADER_FRAME, "RuntimeTypeHandle_Instantiate RuntimeTypeHandle_Make* ModuleHandle_ResolveType "},
    {"[runtime: PGO instrumentation]", HELPER("*PROFILE[36][24]")},
    {"[runtime: thread statics]", HELPER("*THREADSTATIC_BASE*")},
    {"[runtime: statics]", HELPER("*STATIC_BASE*")},
    {"[runtime: generic lookup]", HELPER("RUNTIMEHANDLE_*") HELPER("VIRTUAL_FUNC_PTR") "GenericHandleWorker "},
    {"[runtime: native transition]", HELPER("*PINVOKE*")},
    {"[runtime: GC poll]", HELPER("STOP_FOR_GC") HELPER("POLL_GC") "ThreadNative_PollGC "},
    {"[runtime: on-stack replacement]", HELPER("*PATCHPOINT*")},
};
// clang-format on

static bool matches_any(const char *patterns, const char *name)
{
    for (const char *end; (end = strchr(patterns, ' ')); patterns = end + 1) {
        char pattern[LONGEST_PATTERN] = {0};
        memcpy(pattern, patterns, (size_t)(end - patterns));
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

void work_names_add(struct text *frame, const char *entry_point)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (matches_any(kinds[i].patterns, entry_point)) {
            text_add(frame, kinds[i].frame);
            return;
        }
    }
    text_format(frame, "[runtime: %s]", entry_point);
}
