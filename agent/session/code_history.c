#include "agent/session/code_history.h"

#include "profile/model/limits.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BITS = 12, LARGE_CODE = REMOVED_BUCKETS };
enum { LONGEST_NAME = 4096, UTF8_MASK = 0xc0, UTF8_CONTINUATION = 0x80 };
enum { MOST_ATTEMPTS = 100 }; /* at a lookup, while all of the registry's readers are busy */

struct removed_code {
    struct removed_code *next;
    uint64_t start;
    uint64_t size;
    uint64_t cookie;
    uint64_t number; /* how many removals came before it */
    struct text name;
};

uint64_t code_history_new_cookie(struct code_history *history, uint64_t kind)
{
    return kind | atomic_fetch_add_explicit(&history->last_serial, 1, memory_order_relaxed);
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

bool code_look_up(uint64_t address, struct jitunwind_code *code)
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

uint64_t code_history_removals(const struct code_history *history)
{
    return atomic_load_explicit(&history->removal_count, memory_order_relaxed);
}

void code_history_remove(struct code_history *history, const struct jitunwind_code *code)
{
    pthread_mutex_lock(&history->lock);
    uint64_t number = atomic_fetch_add_explicit(&history->removal_count, 1, memory_order_relaxed);
    struct removed_code *removed = history->is_enabled ? malloc(sizeof *removed) : NULL;
    if (removed) {
        size_t bucket =
            code->size >> PAGE_BITS ? LARGE_CODE : (code->start >> PAGE_BITS) % REMOVED_BUCKETS;
        *removed = (struct removed_code){history->generations[0].buckets[bucket],
                                         code->start,
                                         code->size,
                                         code->cookie,
                                         number,
                                         {0}};
        add_live_name(&removed->name, code->start, &code->cookie);
        history->generations[0].buckets[bucket] = removed;
    }
    pthread_mutex_unlock(&history->lock);
    jitunwind_unregister((const void *)(uintptr_t)code->start);
}

/* Returns the first code to have been removed from an address after that many removals, or NULL. It
 * must have this cookie, unless that is NULL. The caller holds the lock. */
static const struct removed_code *find_removed(struct code_history *history, uint64_t address,
                                               uint64_t removals, const uint64_t *cookie)
{
    const uint64_t page = address >> PAGE_BITS;
    const size_t buckets[] = {page % REMOVED_BUCKETS, (page - 1) % REMOVED_BUCKETS, LARGE_CODE};
    const size_t count = sizeof buckets / sizeof *buckets;
    const struct removed_code *first = NULL;
    for (size_t i = 0; i < 2 * count; i++) {
        /* Each list has the newest first. */
        for (const struct removed_code *removed =
                 history->generations[i / count].buckets[buckets[i % count]];
             removed && removed->number >= removals; removed = removed->next) {
            if (address - removed->start < removed->size &&
                (!cookie || removed->cookie == *cookie) &&
                (!first || removed->number < first->number))
                first = removed;
        }
    }
    return first;
}

bool code_history_identify(struct code_history *history, uint64_t address, uint64_t removals,
                           uint64_t *cookie)
{
    struct code_identity *known =
        &history->identities[(address ^ address / CODE_IDENTITIES) % CODE_IDENTITIES];
    *cookie = known->cookie;
    if (known->address == address && known->removals == removals && address)
        return true;
    /* The registry is asked first, so any code that has left it by then is in the lists. */
    struct jitunwind_code code = {.struct_size = sizeof code};
    bool is_found = code_look_up(address, &code);
    pthread_mutex_lock(&history->lock);
    const struct removed_code *removed = find_removed(history, address, removals, NULL);
    *cookie = removed ? removed->cookie : code.cookie;
    pthread_mutex_unlock(&history->lock);
    /* Other JITs do not announce their removals, so answers about their code are not kept. */
    if (cookie_is(*cookie, COOKIE_METHOD) || cookie_is(*cookie, COOKIE_IMAGE))
        *known = (struct code_identity){address, removals, *cookie};
    return is_found || removed;
}

bool code_history_add_name(struct code_history *history, struct text *name, uint64_t address,
                           const uint64_t *cookie)
{
    if (add_live_name(name, address, cookie))
        return true;
    pthread_mutex_lock(&history->lock);
    const struct removed_code *removed = cookie ? find_removed(history, address, 0, cookie) : NULL;
    if (removed)
        text_add(name, text_string(&removed->name));
    pthread_mutex_unlock(&history->lock);
    return removed != NULL;
}

void code_history_enable(struct code_history *history, bool is_enabled)
{
    pthread_mutex_lock(&history->lock);
    history->is_enabled = is_enabled;
    pthread_mutex_unlock(&history->lock);
}

void code_history_expire(struct code_history *history)
{
    pthread_mutex_lock(&history->lock);
    struct removed_generation old = history->generations[1];
    history->generations[1] = history->generations[0];
    history->generations[0] = (struct removed_generation){0};
    pthread_mutex_unlock(&history->lock);
    for (size_t bucket = 0; bucket <= LARGE_CODE; bucket++) {
        for (struct removed_code *removed = old.buckets[bucket], *next; removed; removed = next) {
            next = removed->next;
            text_free(&removed->name);
            free(removed);
        }
    }
}

void code_name_cut_to_limit(struct text *name)
{
    if (name->length <= LONGEST_NAME)
        return;
    size_t length = LONGEST_NAME - strlen("...");
    while ((name->bytes[length] & UTF8_MASK) == UTF8_CONTINUATION)
        length--;
    text_truncate(name, length);
    text_add(name, "...");
    limits_count(LIMIT_NAME, 1);
}
