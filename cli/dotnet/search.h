/* Looks through the .NET processes that can be reached: to list them, or to find one by name. */
#pragma once

#include "cli/dotnet/process.h"
#include "cli/support/options.h"

/* Adds the diagnostics sockets of the processes in /proc whose command lines contain some text. */
void sockets_of_visible_processes(const char *text, glob_t *sockets);

typedef void process_visitor(void *argument, const struct process *process);
/* Visits each process that answers on one of the sockets, once. It reports those that fail, unless
 * they have ended. */
void processes_visit(const glob_t *sockets, process_visitor *visit, void *argument);

/* Opens the process that --socket or the first operand gives. The operand is a process id, which is
 * stored in `pid`, or else the name of an entry assembly or a program, in any case. ECANCELED means
 * that no process or several have that name, which has been reported. */
int process_find_given(const struct options *options, struct process *process, pid_t *pid);
