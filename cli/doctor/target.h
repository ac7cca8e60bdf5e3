/* The target that `doctor` examines: a running process, or a program as it would start in this
 * environment. This header also declares the checks, and how they report their findings. */
#pragma once

#include "agent/settings/settings.h"
#include "cli/dotnet/platform.h"
#include "cli/dotnet/program.h"

#include <sys/types.h>

struct target {
    struct text environment;
    struct platform platform;
    struct program program;   /* its kind is unknown for a process that answers on its socket */
    pid_t pid;                /* 0 for a program, or for a process with no entry in our /proc */
    unsigned runtime_version; /* the major version, or 0 if it is not known */
    bool is_running;
    bool has_unreachable_files; /* we can reach its socket, but not its files */
    int socket_error; /* why a running process's diagnostics socket cannot be used, or 0 */
    unsigned problems;
};

/* Each of these prints one finding. A problem is printed with its fix, and is counted. */
__attribute__((format(printf, 1, 2))) void report_ok(const char *format, ...);
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);
__attribute__((format(printf, 3, 4))) void report_problem(struct target *target, const char *fix,
                                                          const char *format, ...);

/* Returns the value of one of the target's environment variables, or NULL if it is unset or empty.
 * For a name that starts with CORECLR_, the DOTNET_ spelling comes first if the target's runtime
 * may read it. */
const char *target_variable(const struct target *target, const char *name);
bool target_reads_dotnet_prefix(const struct target *target);
/* Returns the value of a runtime switch, which is a hexadecimal number, or -1 if it is not set. */
long target_switch(const struct target *target, const char *name);
/* Returns whether the target is running and has loaded the agent under its usual file name. */
bool target_has_agent(const struct target *target);
/* Appends the path by which this process can reach the file that the target calls `path`. */
void target_add_path(const struct target *target, const char *path, struct text *reachable);

/* Both return the runtime's major version, or 0. A program that is not self-contained is assumed to
 * use the newest runtime that is installed. */
unsigned runtime_version_of_process(pid_t pid);
unsigned runtime_version_of_program(const char *program);

void check_without_coreclr(struct target *target);
void check_diagnostics(struct target *target);
void check_startup_hooks(struct target *target);
void check_inlining(struct target *target);
void check_profiler(struct target *target);
void check_preload(struct target *target);
void check_copies(struct target *target);
void check_system_calls(struct target *target);
void check_health(struct target *target);
void check_settings(struct target *target);
void check_server(struct target *target, struct server *server);
