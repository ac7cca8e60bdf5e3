#pragma once

#include "base/text.h"

/* Adds the name of one of this architecture's system calls, or its number if the name is unknown.
 */
void system_calls_add_name(struct text *name, long number);
