#include "cli/preload/runtimes.h"

#include <string.h>

#define PERF_MAP "/tmp/perf-%d.map"

/* HotSpot writes its map only on request, through the socket that jcmd uses. A request is the
 * protocol's version, a command and three arguments, each with a terminator. */
#define HOTSPOT_SOCKET "/tmp/.java_pid%d"
#define HOTSPOT_REQUEST "1\0jcmd\0Compiler.perfmap\0\0"
/* The options are arguments, because the JVM announces JAVA_TOOL_OPTIONS on stderr. */
#define HOTSPOT(program, prefix)                                                                   \
    {                                                                                              \
        .name = "Java", .programs = {program}, .proof = "JLI_Launch",                              \
        .options = prefix "-XX:+PreserveFramePointer " prefix "-XX:+StartAttachListener",          \
        .request = {HOTSPOT_SOCKET, HOTSPOT_REQUEST, sizeof HOTSPOT_REQUEST},                      \
        .files = {PERF_MAP, HOTSPOT_SOCKET}, .keep_option = "+DumpPerfMapAtExit"                   \
    }

const struct known_runtime known_runtimes[] = {
    {.name = "Node.js",
     .programs = {"node", "nodejs"},
     .variable = "NODE_OPTIONS",
     .options = "--perf-basic-prof --interpreted-frames-native-stack ",
     .files = {PERF_MAP},
     .keep_option = "perf-basic-prof",
     .log = "isolate-*-v8.log",
     .log_options = {"--prof", "--log"}},
    /* The second space tells our option from the user's. */
    {.name = "Erlang",
     .programs = {"beam.smp"},
     .launcher = "erlexec",
     .proof = "/tmp/perf-",
     .refusal = "-emu_",
     .variable = "ERL_AFLAGS",
     .options = "+JPperf  map ",
     .files = {PERF_MAP},
     .keep_option = "JPperf"},
    HOTSPOT("java", ""),
    HOTSPOT("javac", "-J"),
    {0},
};

const struct known_runtime *known_runtime_of(const char *file_name)
{
    for (const struct known_runtime *runtime = known_runtimes; runtime->name; runtime++) {
        for (size_t i = 0; i < MOST_PROGRAM_NAMES && runtime->programs[i]; i++) {
            if (strcmp(file_name, runtime->programs[i]) == 0)
                return runtime;
        }
        if (runtime->launcher && strcmp(file_name, runtime->launcher) == 0)
            return runtime;
    }
    return NULL;
}
