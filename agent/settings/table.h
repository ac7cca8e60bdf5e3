/* Every setting. */
#pragma once

#include "agent/settings/values.h"

/* Of two that set one field, the later wins. The last has no parser. */
extern const struct setting setting_table[];
/* pyroscope-dotnet's settings that mean nothing here, after PYROSCOPE_. The last is NULL. */
extern const char *const idle_settings[];
