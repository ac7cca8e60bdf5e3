#include "agent/runtimes/clr/thread_names.h"

#include "agent/session/thread_list.h"
#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Samples of a thread may still be waiting when it ends. */
#define KEPT_AFTER_END (2 * SECOND)

enum { LONGEST_NAME = 256 };

struct named {
    struct named *next;
    clr_id thread; /* 0 once it has ended */
    pid_t id;      /* 0 until it has started */
    int64_t ended_at;
    struct text name;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct named *all; /* only those that the kernel's name does not give in full */

/* With the lock. Also removes the names of threads that ended some time ago. */
static void forget(clr_id thread)
{
    int64_t time = now(CLOCK_MONOTONIC);
    for (struct named **link = &all, *named; (named = *link);) {
        if (named->thread ? named->thread != thread : time - named->ended_at < KEPT_AFTER_END) {
            link = &named->next;
            continue;
        }
        *link = named->next;
        text_free(&named->name);
        free(named);
    }
}

void thread_names_set(clr_id thread, const wchar *name, uint32_t length)
{
    struct named *named = calloc(1, sizeof *named);
    if (!named)
        return;
    named->thread = thread;
    COM_METHOD(clr_info, INFO_GET_THREAD_INFO, clr_id, pid_t *)(clr_info, thread, &named->id);
    text_add_utf16(&named->name, name, !name ? 0 : length < LONGEST_NAME ? length : LONGEST_NAME);
    bool is_needed = named->name.length >= (named->id == getpid() ? 1 : LONGEST_THREAD_NAME);
    pthread_mutex_lock(&lock);
    forget(thread);
    if (is_needed) {
        named->next = all;
        all = named;
    }
    pthread_mutex_unlock(&lock);
    if (!is_needed) {
        text_free(&named->name);
        free(named);
    }
}

/* With the lock. */
static struct named *find(clr_id thread)
{
    struct named *named = all;
    while (named && named->thread != thread)
        named = named->next;
    return named;
}

void thread_names_started(clr_id thread, pid_t id)
{
    pthread_mutex_lock(&lock);
    struct named *named = find(thread);
    if (named)
        named->id = id;
    pthread_mutex_unlock(&lock);
}

void thread_names_ended(clr_id thread)
{
    pthread_mutex_lock(&lock);
    struct named *named = find(thread);
    if (named) {
        named->thread = 0;
        named->ended_at = now(CLOCK_MONOTONIC);
    }
    pthread_mutex_unlock(&lock);
}

/* A thread that has been renamed since no longer matches, and keeps the kernel's name. */
void thread_names_add(struct text *name, pid_t id, const char *kernels_name)
{
    pthread_mutex_lock(&lock);
    const struct named *named = all;
    while (named && named->id != id)
        named = named->next;
    bool matches = named && (strncmp(named->name.bytes, kernels_name, strlen(kernels_name)) == 0 ||
                             id == getpid());
    text_add(name, matches ? named->name.bytes : kernels_name);
    pthread_mutex_unlock(&lock);
}
