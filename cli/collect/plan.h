/* Decides what `record` or `attach` will profile, from the command's options and from the agent's
 * environment variables. */
#pragma once

#include "agent/settings/settings.h"
#include "cli/support/options.h"

/* Both functions store the options in this process's environment, as the agent's variables, and
 * then read the settings from there. They warn about variables that they override or cannot use.
 * They print the reason and return false if there is nothing to profile. The caller must free the
 * settings in either case. */
bool plan_for_record(const struct options *options, struct settings *settings);
/* This one also says what the major version of the process's runtime cannot give. */
bool plan_for_attach(const struct options *options, unsigned runtime_version,
                     struct settings *settings);

/* Appends the settings that an attached agent needs, each as NAME=value and a zero byte. */
void plan_add_variables(const struct settings *settings, struct text *variables);
