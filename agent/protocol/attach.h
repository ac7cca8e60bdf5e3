/* What `jitunwind attach` and the agent agree on.
 *
 * The data of the attach request is a list of settings, each as NAME=value and terminated. One of
 * them is JITUNWIND_COLLECTOR, and stream.h says what the agent sends there. */
#pragma once

#include "agent/protocol/com_types.h"
#include "profile/model/types.h"

// clang-format off
#define ATTACH_CLSID {0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x46}}
// clang-format on

/* The types of profile that an attached agent can take. */
#define ATTACH_KINDS (TIMED_KINDS | KIND_BIT(PROFILE_EXCEPTION))

/* The agent stays in the process. It hands a later request to itself, and has the runtime cancel
 * the second profiler. */
#define CORPROF_E_PROFILER_CANCEL_ACTIVATION ((hresult)0x80131375)
#define CORPROF_E_PROFILER_ALREADY_ACTIVE ((hresult)0x8013136a)
