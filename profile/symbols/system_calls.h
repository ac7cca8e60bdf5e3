/* The names of this architecture's system calls. */
#pragma once

#include "base/text.h"

/* Appends a system call's name, or its number if the name is unknown. */
void system_calls_add_name(struct text *name, long number);
