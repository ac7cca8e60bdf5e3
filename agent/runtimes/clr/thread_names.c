#include "agent/runtimes/clr/thread_names.h"

#include "agent/runtimes/clr/clr.h"
#include "base/clock.h"
#include "base/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Samples of a thread may still be waiting when it ends. */
#define KEPT_AFTER_END (2 * SECOND)

enum { LONGEST_NAME = 256 };

struct named_thread {
    struct named_thread *next;
    clr_id thread; /* 0 once it has ended */
    pid_t id;      /* 0 until it has started */
    int64_t ended_at;
    struct text name;
};

/* The caller holds the lock. It also removes the names of threads that ended some time ago. */
static void forget(struct clr *clr, clr_id thread)
{
    int64_t time = now(CLOCK_MONOTONIC);
    for (struct named_thread **link = &clr->thread_names.all, *named; (named = *link);) {
        if (named->thread ? named->thread != thread : time - named->ended_at < KEPT_AFTER_END) {
            link = &named->next;
            continue;
        }
        *link = named->next;
        text_free(&named->name);
        free(named);
    }
}

void thread_names_set(struct clr *clr, clr_id thread, const wchar *name, uint32_t length)
{
    struct named_thread *named = calloc(1, sizeof *named);
    if (!named)
        return;
    named->thread = thread;
    COM_METHOD(clr->info, INFO_GET_THREAD_INFO, clr_id, pid_t *)(clr->info, thread, &named->id);
    text_add_utf16(&named->name, name, !name ? 0 : length < LONGEST_NAME ? length : LONGEST_NAME);
    bool is_needed = named->name.length >= (named->id == getpid() ? 1 : LONGEST_THREAD_NAME);
    pthread_mutex_lock(&clr->thread_names.lock);
    forget(clr, thread);
    if (is_needed) {
        named->next = clr->thread_names.all;
        clr->thread_names.all = named;
    }
    pthread_mutex_unlock(&clr->thread_names.lock);
    if (!is_needed) {
        text_free(&named->name);
        free(named);
    }
}

/* The caller holds the lock. */
static struct named_thread *find(struct clr *clr, clr_id thread)
{
    struct named_thread *named = clr->thread_names.all;
    while (named && named->thread != thread)
        named = named->next;
    return named;
}

void thread_names_started(struct clr *clr, clr_id thread, pid_t id)
{
    pthread_mutex_lock(&clr->thread_names.lock);
    struct named_thread *named = find(clr, thread);
    if (named)
        named->id = id;
    pthread_mutex_unlock(&clr->thread_names.lock);
}

void thread_names_ended(struct clr *clr, clr_id thread)
{
    pthread_mutex_lock(&clr->thread_names.lock);
    struct named_thread *named = find(clr, thread);
    if (named) {
        named->thread = 0;
        named->ended_at = now(CLOCK_MONOTONIC);
    }
    pthread_mutex_unlock(&clr->thread_names.lock);
}

/* A thread that has been renamed since no longer matches, and keeps the kernel's name. */
void thread_names_add(struct clr *clr, struct text *name, pid_t id, const char *kernel_name)
{
    pthread_mutex_lock(&clr->thread_names.lock);
    const struct named_thread *named = clr->thread_names.all;
    while (named && named->id != id)
        named = named->next;
    bool matches = named && (strncmp(named->name.bytes, kernel_name, strlen(kernel_name)) == 0 ||
                             id == getpid());
    text_add(name, matches ? named->name.bytes : kernel_name);
    pthread_mutex_unlock(&clr->thread_names.lock);
}
