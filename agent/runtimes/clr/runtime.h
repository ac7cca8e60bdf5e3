/* Facts about the runtime and its application. The strings are static. */
#pragma once

#include "agent/runtimes/clr/com.h"

void runtime_start(void);
/* Once it has compiled something, and so has been loaded. */
void runtime_note_jit(void);
void runtime_note_module(clr_id module, const char *path);

unsigned runtime_major_version(void);
const char *runtime_version(void);
bool runtime_has_application(void);
/* The name of the entry assembly, or "dotnet" until that has been loaded. */
const char *runtime_application(void);
/* That of the Pyroscope package, once it has been loaded. */
const char *runtime_package_version(void);
