#include "profile/registered.h"

#include <errno.h>
#include <jitunwind.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

struct kept {
    struct kept *next;
    uint64_t cookie;
    struct text name;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_keeping;
/* Since the last draining ended, and since the one before: a whole one lies between. */
static struct kept *generations[2];

static bool look_up(uint64_t address, struct jitunwind_code *code, char *name, size_t size)
{
    int error;
    while ((error = jitunwind_lookup((const void *)(uintptr_t)address, code, name, size)) ==
           -EAGAIN)
        sched_yield();
    return error == 0;
}

bool registered_look_up(uint64_t address, struct jitunwind_code *code)
{
    return look_up(address, code, NULL, 0);
}

static bool add_live_name(struct text *name, uint64_t address, const uint64_t *cookie)
{
    struct jitunwind_code code = {.struct_size = sizeof code};
    if (!look_up(address, &code, NULL, 0))
        return false;
    char *copy = malloc(code.name_length + 1);
    bool found = copy && look_up(address, &code, copy, code.name_length + 1) &&
                 (!cookie || code.cookie == *cookie);
    if (found)
        text_add(name, copy);
    free(copy);
    return found;
}

bool registered_add_name(struct text *name, uint64_t address, const uint64_t *cookie)
{
    bool found = add_live_name(name, address, cookie);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; cookie && i < sizeof generations / sizeof(struct kept *); i++) {
        for (const struct kept *kept = generations[i]; kept && !found; kept = kept->next) {
            found = kept->cookie == *cookie;
            if (found)
                text_add(name, text_string(&kept->name));
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void registered_keep_names(bool keep)
{
    pthread_mutex_lock(&lock);
    is_keeping = keep;
    pthread_mutex_unlock(&lock);
}

void registered_keep_name(uint64_t address, uint64_t cookie)
{
    pthread_mutex_lock(&lock);
    struct kept *kept = is_keeping ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = (struct kept){.next = generations[0], .cookie = cookie};
        add_live_name(&kept->name, address, &cookie);
        generations[0] = kept;
    }
    pthread_mutex_unlock(&lock);
}

void registered_forget_names(void)
{
    pthread_mutex_lock(&lock);
    struct kept *old = generations[1];
    generations[1] = generations[0];
    generations[0] = NULL;
    pthread_mutex_unlock(&lock);
    while (old) {
        struct kept *next = old->next;
        text_free(&old->name);
        free(old);
        old = next;
    }
}
