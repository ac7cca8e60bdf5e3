#include "agent/session/code_history.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PAGE_BITS = 12, BUCKETS = 256, LARGE_CODE = BUCKETS, IDENTITIES = 2048 };
enum { MOST_ATTEMPTS = 100 }; /* at a lookup, while all of the registry's readers are busy */

struct removed {
    struct removed *next;
    uint64_t start;
    uint64_t size;
    uint64_t cookie;
    uint64_t number; /* how many removals came before it */
    struct text name;
};

/* Code of up to a page is listed by the page that it starts in, and the rest under LARGE_CODE. */
struct generation {
    struct removed *buckets[BUCKETS + 1];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_keeping;
/* Since the last draining ended, and since the one before: a whole one lies between. */
static struct generation generations[2];
/* Relaxed: the runtime orders a removal before the reuse of its address, and so before a sample of
 * the new code. */
static _Atomic uint64_t removal_count;

/* The worker's last answers, each of which holds until the next removal. */
static struct identity {
    uint64_t address;
    uint64_t removals;
    uint64_t cookie;
} identities[IDENTITIES];

uint64_t registered_new_cookie(uint64_t kind)
{
    static _Atomic uint64_t serial; /* relaxed: it only has to differ */
    return kind | atomic_fetch_add_explicit(&serial, 1, memory_order_relaxed);
}

static bool look_up(uint64_t address, struct jitunwind_code *code, char *name, size_t size)
{
    int error = -EAGAIN;
    for (int i = 0; i < MOST_ATTEMPTS && error == -EAGAIN; i++) {
        if (i > 0)
            sched_yield();
        error = jitunwind_lookup((const void *)(uintptr_t)address, code, name, size);
    }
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

uint64_t registered_removals(void)
{
    return atomic_load_explicit(&removal_count, memory_order_relaxed);
}

void registered_remove(const struct jitunwind_code *code)
{
    pthread_mutex_lock(&lock);
    uint64_t number = atomic_fetch_add_explicit(&removal_count, 1, memory_order_relaxed);
    struct removed *removed = is_keeping ? malloc(sizeof *removed) : NULL;
    if (removed) {
        size_t bucket = code->size >> PAGE_BITS ? LARGE_CODE : (code->start >> PAGE_BITS) % BUCKETS;
        *removed = (struct removed){
            generations[0].buckets[bucket], code->start, code->size, code->cookie, number, {0}};
        add_live_name(&removed->name, code->start, &code->cookie);
        generations[0].buckets[bucket] = removed;
    }
    pthread_mutex_unlock(&lock);
    jitunwind_unregister((const void *)(uintptr_t)code->start);
}

/* With the lock: the first code to be removed from an address after so many removals, or NULL. It
 * must have this cookie unless that is NULL. */
static const struct removed *find_removed(uint64_t address, uint64_t removals,
                                          const uint64_t *cookie)
{
    const uint64_t page = address >> PAGE_BITS;
    const size_t buckets[] = {page % BUCKETS, (page - 1) % BUCKETS, LARGE_CODE};
    const size_t count = sizeof buckets / sizeof *buckets;
    const struct removed *first = NULL;
    for (size_t i = 0; i < 2 * count; i++) {
        /* Each list has the newest first. */
        for (const struct removed *removed = generations[i / count].buckets[buckets[i % count]];
             removed && removed->number >= removals; removed = removed->next) {
            if (address - removed->start < removed->size &&
                (!cookie || removed->cookie == *cookie) &&
                (!first || removed->number < first->number))
                first = removed;
        }
    }
    return first;
}

bool registered_identify(uint64_t address, uint64_t removals, uint64_t *cookie)
{
    struct identity *known = &identities[(address ^ address / IDENTITIES) % IDENTITIES];
    *cookie = known->cookie;
    if (known->address == address && known->removals == removals && address)
        return true;
    /* The registry comes first. Code that has left it by then is in the lists. */
    struct jitunwind_code code = {.struct_size = sizeof code};
    bool is_found = registered_look_up(address, &code);
    pthread_mutex_lock(&lock);
    const struct removed *removed = find_removed(address, removals, NULL);
    *cookie = removed ? removed->cookie : code.cookie;
    pthread_mutex_unlock(&lock);
    /* Other JITs do not announce their removals. */
    if (cookie_is(*cookie, COOKIE_METHOD) || cookie_is(*cookie, COOKIE_IMAGE))
        *known = (struct identity){address, removals, *cookie};
    return is_found || removed;
}

bool registered_add_name(struct text *name, uint64_t address, const uint64_t *cookie)
{
    if (add_live_name(name, address, cookie))
        return true;
    pthread_mutex_lock(&lock);
    const struct removed *removed = cookie ? find_removed(address, 0, cookie) : NULL;
    if (removed)
        text_add(name, text_string(&removed->name));
    pthread_mutex_unlock(&lock);
    return removed != NULL;
}

void registered_keep_names(bool keep)
{
    pthread_mutex_lock(&lock);
    is_keeping = keep;
    pthread_mutex_unlock(&lock);
}

void registered_forget_names(void)
{
    pthread_mutex_lock(&lock);
    struct generation old = generations[1];
    generations[1] = generations[0];
    generations[0] = (struct generation){0};
    pthread_mutex_unlock(&lock);
    for (size_t bucket = 0; bucket <= LARGE_CODE; bucket++) {
        for (struct removed *removed = old.buckets[bucket], *next; removed; removed = next) {
            next = removed->next;
            text_free(&removed->name);
            free(removed);
        }
    }
}
