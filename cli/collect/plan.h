/* What record or attach is to take, from its options and the agent's settings in the environment.
 */
#pragma once

#include "agent/settings/settings.h"
#include "cli/support/options.h"

/* Puts the options in this process's environment, as the agent's settings, and reads those. It says
 * which variables it overrides or cannot use. Returns false, having said why, if there is nothing
 * to profile. Either way the settings must be freed. */
bool plan_for_record(const struct options *options, struct settings *settings);
bool plan_for_attach(const struct options *options, struct settings *settings);

/* Adds the settings that an attached agent needs, each as NAME=value and terminated. */
void plan_add_variables(const struct settings *settings, struct text *variables);
