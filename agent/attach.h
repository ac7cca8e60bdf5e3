/* What `jitunwind attach` and the agent agree on.
 *
 * The request's data is the path of a socket that the command listens on, then settings as
 * NAME=value, each terminated. The agent connects, and sends messages of a 64-bit size and that
 * many bytes: an empty one when sampling has begun, then the pprof so far whenever the process may
 * be about to end, and when sampling ends. That is at the end of the duration, or of the command's
 * side of the socket. */
#pragma once

// clang-format off
#define ATTACH_CLSID {0x606450be, 0x00b2, 0x4af0, {0x82, 0xf2, 0x96, 0xf3, 0x87, 0x6d, 0x34, 0x46}}
// clang-format on

/* The agent stays in the process. It hands a later request to itself, and has the runtime cancel
 * the second profiler. */
#define CORPROF_E_PROFILER_CANCEL_ACTIVATION ((hresult)0x80131375)
#define CORPROF_E_PROFILER_ALREADY_ACTIVE ((hresult)0x8013136a)
