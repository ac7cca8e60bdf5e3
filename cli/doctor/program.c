/* Checks a target that does not use CoreCLR, to which .NET's variables and sockets mean nothing. */
#include "cli/doctor/target.h"

#include "cli/preload/runtimes.h"

#include <stdlib.h>

#define USE_RECORD "start it with: jitunwind record -- PROGRAM"

static bool expects_profiler(const struct target *target)
{
    return target_switch(target, "CORECLR_ENABLE_PROFILING") > 0 ||
           target_switch(target, "CORECLR_ENABLE_NOTIFICATION_PROFILERS") > 0;
}

void check_without_coreclr(struct target *target)
{
    const struct program *program = &target->program;
    const char *what = program->kind == PROGRAM_NATIVE_AOT
                           ? "it is a NativeAOT program, which has no CoreCLR"
                           : "it is not a .NET program";
    bool is_recorded = target_variable(target, PRELOAD_VARIABLE) != NULL;
    if (program->obstacle)
        report_problem(target, program->remedy, "it %s", program->obstacle);
    else if (target->is_running && !is_recorded)
        report_problem(target, USE_RECORD, "%s, so nothing can attach", what);
    else if (expects_profiler(target) && !is_recorded)
        report_problem(target, USE_RECORD, "%s, so the CORECLR_ variables load no agent in it",
                       what);
    else
        report_note("%s: only jitunwind record can profile it, and only for cpu and wall time",
                    what);
}
