/* How the library that `jitunwind record` preloads into every process runs the agent, in a process
 * that has no CoreCLR. cli/preload/ is that library.
 *
 * It is built once for both C libraries, so what is here must have the same layout in both. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The command sets this variable to "wall" if idle processes are to be sampled, or else to "cpu".
 */
#define PRELOAD_VARIABLE "JITUNWIND_PRELOAD"
/* The name under which the preloaded library finds the agent, beside the command's socket. */
#define PRELOAD_AGENT "libjitunwind-agent.so"

/* A process that has only one thread loads the agent once it has used this much CPU time. */
enum { PRELOAD_CPU_MILLISECONDS = 20 };
enum { LARGEST_MUTEX = 64 };

/* How to ask a runtime to write its perf map, if it does so only on request. */
struct map_request {
    const char *socket; /* the path of a Unix socket, with %d for the process id; or NULL */
    const char *bytes;  /* the runtime closes the connection once it has written the file */
    size_t size;
};

struct preload_link {
    char *const *environment; /* the agent's settings, as they were when the program started */
    struct map_request request;
    int64_t started_at;       /* the calendar time at which the program started, in nanoseconds */
    pid_t keeper;             /* another thread of ours, which is not to be sampled */
    bool has_own_descriptors; /* the agent's thread does not share the program's */
    atomic_bool should_stop;
    /* The agent's thread holds this except while it sleeps. A fork waits for it, since the child
     * would inherit whatever locks of the loader that thread held. */
    union {
        pthread_mutex_t mutex;
        char room[LARGEST_MUTEX];
    } busy;

    /* The agent sets these. A new thread calls the first, so that it is sampled from its start. */
    void (*_Atomic thread_started)(void);
    sem_t *_Atomic wake;
    void (*_Atomic handler)(int number, siginfo_t *info, void *context);
};

/* The agent exports this. It profiles the process from the calling thread, which must hold `busy`,
 * until should_stop is set, the command asks for the end, or the program has no thread left. */
typedef void preload_run(struct preload_link *link);
#define PRELOAD_RUN "jitunwind_agent_run"

/* The preloaded library exports this. It ends any session of its own, and starts no other. */
typedef void preload_retire(void);
#define PRELOAD_RETIRE "jitunwind_preload_retire"
