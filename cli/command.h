/* The subcommands of `jitunwind`. Each is defined in the file of its name, in this directory.
 *
 * The subdirectories are layers, and each may include only those before it: support, dotnet,
 * report, collect, explain, doctor. tool/ has the launcher of the `dotnet tool` package. */
#pragma once

#include "cli/support/options.h"

extern const struct subcommand record_subcommand;
extern const struct subcommand attach_subcommand;
extern const struct subcommand ps_subcommand;
extern const struct subcommand report_subcommand;
extern const struct subcommand explain_subcommand;
extern const struct subcommand check_subcommand;
extern const struct subcommand doctor_subcommand;
extern const struct subcommand install_subcommand;
