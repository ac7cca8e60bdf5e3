/* The table of all settings, with their environment variables, defaults and parsers. */
#pragma once

#include "agent/settings/values.h"

/* If two rows set the same field, the later one wins. A row with no parser ends the table. */
extern const struct setting setting_table[];
/* The settings of pyroscope-dotnet that have no effect here, without their prefix PYROSCOPE_. NULL
 * ends the list. */
extern const char *const idle_settings[];
