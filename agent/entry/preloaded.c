/* How the library that `jitunwind record` preloads runs the agent, in a program without CoreCLR. */
#include "agent/entry/assemble.h"
#include "agent/entry/entry.h"
#include "agent/outputs/connection.h"
#include "agent/runtimes/native/native.h"
#include "agent/samplers/cpu/cpu.h"
#include "agent/samplers/cpu/handler.h"
#include "base/clock.h"

#include <fcntl.h>

/* Nothing delays such a program's crash or its end by a signal, which lose the open window. */
#define WINDOW (100 * MILLISECOND)

/* The child of a fork gets a session of its own. The parent's is left as it is, since its
 * descriptors are not in this process. */
static void forget_parent(void)
{
    the_agent.session = NULL;
    pthread_mutex_init(&the_agent.session_lock, NULL);
    the_agent.threads = (struct own_threads){0};
    queue_forget(&the_agent.queue);
    if (the_agent.cpu_signal) /* one of them may still be this thread's, under its old id */
        the_agent.cpu_signal->alternate_stacks = NULL;
}

static void thread_started(void)
{
    session_thread_started(&the_agent, current_thread_id());
}

/* This thread has a copy of the program's stderr, which would keep a pipe open after the program
 * has closed it. Another file takes the number, so that no log line can go to one of our own. */
static void release_stderr(void)
{
    int nothing = open("/", O_PATH | O_CLOEXEC);
    if (nothing >= 0 && nothing != STDERR_FILENO) {
        dup2(nothing, STDERR_FILENO);
        close(nothing);
    }
}

static void profile(struct preload_link *link, const struct settings *settings)
{
    struct native native;
    native_init(&native, link);
    struct session *session = session_create(&the_agent, &native.runtime, settings);
    if (!session)
        return;
    native.session = session;
    session->busy = &link->busy.mutex;
    if (link->has_own_descriptors && settings->log_level <= LOG_WARN)
        release_stderr();
    if (connection_add(session) == 0 && assemble(session, true)) {
        session->outputs->window_nanoseconds = WINDOW;
        session_run(session);
    } else {
        session_destroy(session);
    }
    native_free(&native);
}

ENTRY preload_run jitunwind_agent_run;

void jitunwind_agent_run(struct preload_link *link)
{
    struct own_thread *threads = the_agent.threads.by_role;
    struct settings settings;
    if (!link->handler)
        pthread_atfork(NULL, NULL, forget_parent);
    link->handler = cpu_handle_signal;
    link->thread_started = thread_started;
    link->wake = &the_agent.queue.wake;
    threads[THREAD_KEEPER].id = link->keeper;
    threads[THREAD_WORKER].id = current_thread_id();
    settings_read(link->environment, &settings);
    settings.kinds &= TIMED_KINDS; /* the other types need CoreCLR's events */
    if (settings.is_whole && settings.kinds)
        profile(link, &settings);
    settings_free(&settings);
    threads[THREAD_KEEPER].id = threads[THREAD_WORKER].id = 0;
}
