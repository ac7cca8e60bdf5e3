/* What the doctor examines: a running process, or a program as it would start here. */
#pragma once

#include "agent/settings/settings.h"
#include "cli/dotnet/platform.h"

#include <sys/types.h>

struct patient {
    struct text environment;
    struct platform platform;
    pid_t pid;                /* 0 for a program, or for a process with no entry in our /proc */
    unsigned runtime_version; /* the major one, or 0 if it is not known */
    bool is_running;
    bool hides_files; /* only its socket is in reach */
    int socket_error; /* why a running process's diagnostics socket cannot be used, or 0 */
    unsigned problems;
};

/* Each prints a finding. A problem comes with its mend, and counts. */
__attribute__((format(printf, 1, 2))) void found_well(const char *format, ...);
__attribute__((format(printf, 1, 2))) void found_note(const char *format, ...);
__attribute__((format(printf, 3, 4))) void found_problem(struct patient *patient, const char *mend,
                                                         const char *format, ...);

/* NULL if it is not set, or is empty. A name that starts with CORECLR_ is sought under DOTNET_
 * first, if the runtime may read that. */
const char *patient_variable(const struct patient *patient, const char *name);
bool patient_reads_dotnet_prefix(const struct patient *patient);
/* The runtime reads its switches as hexadecimal numbers. Returns -1 if this one is not set. */
long patient_switch(const struct patient *patient, const char *name);
/* Whether it is running, with the agent loaded under its usual name. */
bool patient_has_agent(const struct patient *patient);
/* Adds the path by which we reach what the patient calls `path`. */
void patient_add_path(const struct patient *patient, const char *path, struct text *reachable);

/* Each gives a major version, or 0. A program that is not self-contained gets the newest installed.
 */
unsigned runtime_version_of_process(pid_t pid);
unsigned runtime_version_of_program(const char *program);

void check_diagnostics(struct patient *patient);
void check_startup_hooks(struct patient *patient);
void check_profiler(struct patient *patient);
void check_preload(struct patient *patient);
void check_copies(struct patient *patient);
void check_system_calls(struct patient *patient);
void check_settings(struct patient *patient);
void check_server(struct patient *patient, struct server *server);
