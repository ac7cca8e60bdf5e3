/* The library that `jitunwind record` preloads into every process of the tree. It is small, and
 * loads the agent only into a process that turns out to be worth profiling. docs/design/agent.md
 * gives the reasons.
 *
 * One build serves both glibc and musl, so it may use only what both have, with the same layout. */
#pragma once

#include "cli/preload/runtimes.h"

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* ---- life.c: when the agent runs ---- */

/* Ends the session and its threads, if there are any. Returns whether life_resume must follow. It
 * may be called from a signal handler, or in the child of a vfork. */
bool life_pause(void);
void life_resume(void);
/* The program is about to look at a signal's action, or to change it. If the timer uses that
 * signal, this stops it, and returns true; life_resume must then follow. */
bool life_withdraw_handler(int number);
EXPORTED preload_retire jitunwind_preload_retire;
/* These go around the program's creation of a thread. The second takes the first's result. */
bool life_before_thread(void);
void life_after_thread(bool was_unblocked);
/* Returns the function that a new thread should call first, or NULL. */
typedef void thread_greeting(void);
thread_greeting *life_thread_greeting(void);
/* Calls the C library's fork at a moment when the agent holds no lock. */
pid_t life_fork(pid_t (*fork)(void));

/* ---- threads.c: the two threads that the agent needs ---- */

/* Starts them. They load the agent from `path` after a delay, and run it. */
bool threads_start(struct preload_link *link, const char *path, int64_t delay_nanoseconds);
/* Waits until they have ended, for as long as they make progress. Returns whether they have. */
bool threads_stop(struct preload_link *link);

/* ---- safe_point.c: where a signal handler may start a thread ---- */

/* Returns false if no thread of ours may start before one of the program's own has. */
bool safe_points_find(void);
bool is_safe_point(const ucontext_t *context);

/* ---- options.c: making a runtime describe its code ---- */

/* Gives the program its options, if it is a known runtime, and returns its row or NULL. It may
 * execute the program again. `directory` is the command's. */
const struct known_runtime *options_add(const char *directory, bool is_recording);
/* Takes them out of the environment again, once the runtime has read them. */
void options_remove(void);
/* Whether a file that the program is opening is a by-product of those options. */
bool options_discard(const char *path);

/* ---- hooks.c: the C library's functions that this library stands in front of ---- */

void hooks_start(void);
int real_sigaction(int number, const struct sigaction *action, struct sigaction *previous);
int real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument);
