/* The protocol by which `jitunwind attach` starts the agent in a running process.
 *
 * The command sends the runtime an AttachProfiler request. Its client data is a list of settings,
 * each written as NAME=value and followed by a zero byte. One of them is JITUNWIND_COLLECTOR, and
 * stream.h says what the agent sends to that socket. */
#pragma once

#include "agent/protocol/com_types.h"

// clang-format off
#define ATTACH_CLSID {0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x46}}
// clang-format on

/* The agent stays loaded after its first attach. It handles a later request itself, and then
 * returns CANCEL_ACTIVATION so that the runtime drops the second profiler: to the command, that
 * means success. ALREADY_ACTIVE means that another attach is still running. Both values are from
 * the runtime's corerror.h. */
#define CORPROF_E_PROFILER_CANCEL_ACTIVATION ((hresult)0x80131375)
#define CORPROF_E_PROFILER_ALREADY_ACTIVE ((hresult)0x8013136a)
