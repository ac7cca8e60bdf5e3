#include "api/register.h"

#include "api/index.h"
#include "api/records.h"
#include "formats/table.h"
#include "host.h"
#include "os/struct_size.h"
#include "registry/readers.h"
#include "walk/cache.h"
#include "walk/stats.h"
#include "walk/step.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Removed records that readers may still hold, oldest first. */
static struct record *retired;
static struct record **retired_tail = &retired;

void register_lock(void)
{
    pthread_mutex_lock(&lock);
}

void register_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static int64_t record_bytes(const struct record *record)
{
    const char *name = record_name(record);
    return name + strlen(name) + 1 - (const char *)record;
}

static void free_retired(void)
{
    uint64_t oldest = retired ? readers_oldest_epoch() : 0;
    while (retired && retired->retired_epoch < oldest) {
        struct record *record = retired;
        retired = record->next_retired;
        stats_add(STAT_RECORD_BYTES, -record_bytes(record));
        free(record);
    }
    if (!retired)
        retired_tail = &retired;
    index_free_retired();
}

static bool range_is_possible(const void *code, size_t size)
{
    const uint64_t limit = UINT64_C(1) << ADDRESS_BITS;
    return code && size > 0 && size <= UINT32_MAX && (uintptr_t)code <= limit - size;
}

/* Publishes a record, and takes ownership of it. record is NULL if its allocation failed. */
static int add(struct record *record)
{
    if (!record)
        return -ENOMEM;
    register_lock();
    int error = index_insert(record);
    if (!error) {
        /* The cache may hold rules for this range from when it was not registered. */
        cache_invalidate(record->start, record->size);
        stats_add(record->is_table ? STAT_TABLES : STAT_METHODS, 1);
        stats_add(STAT_RECORD_BYTES, record_bytes(record));
    }
    free_retired();
    register_unlock();
    if (error)
        free(record);
    return error;
}

int register_method(const struct jitunwind_method *method)
{
    struct jitunwind_method given;
    int error = struct_import(&given, sizeof given, method, MIN_METHOD_SIZE);
    if (error)
        return error;
    if (!range_is_possible(given.code, given.code_size))
        return -EINVAL;
    struct function function;
    struct reader info = {.budget = &BUDGET_UNLIMITED};
    error = format_open(HOST_ARCH, &given, (uintptr_t)given.code, &function, &info);
    if (error)
        return error;
    return add(record_of_method(&given, &function));
}

int register_table(const struct jitunwind_table *table)
{
    struct jitunwind_table given;
    int error = struct_import(&given, sizeof given, table, MIN_TABLE_SIZE);
    if (error)
        return error;
    if (!range_is_possible(given.code, given.code_size))
        return -EINVAL;
    error = table_validate(HOST_ARCH, &given);
    if (error)
        return error;
    return add(record_of_table(&given));
}

int register_remove(const void *code)
{
    register_lock();
    struct record *record = (struct record *)registry_find((uintptr_t)code);
    if (!record || record->start != (uintptr_t)code) {
        register_unlock();
        return -ENOENT;
    }
    index_remove(record);
    cache_invalidate(record->start, record->size);
    bool borrowed = record->is_table;
    record->retired_epoch = readers_close_epoch();
    *retired_tail = record;
    retired_tail = &record->next_retired;
    stats_add(borrowed ? STAT_TABLES : STAT_METHODS, -1);
    free_retired();
    register_unlock();

    if (borrowed)
        readers_wait_for((uintptr_t)code);
    return 0;
}

int register_repair_hook(jitunwind_repair_hook *function, void *argument)
{
    /* Hooks are never freed, because walks call them without holding a reader slot. This list keeps
     * them reachable. */
    static struct repair_hook *every_hook;
    int error = 0;
    struct repair_hook *hook = NULL;

    register_lock();
    /* Relaxed: the lock orders the writers. */
    if (function && atomic_load_explicit(&repair_hook, memory_order_relaxed)) {
        error = -EBUSY;
    } else if (function) {
        hook = malloc(sizeof *hook);
        if (hook) {
            *hook = (struct repair_hook){function, argument, every_hook};
            every_hook = hook;
        } else {
            error = -ENOMEM;
        }
    }
    /* Release: a walk that sees the hook also sees its fields. */
    if (!error)
        atomic_store_explicit(&repair_hook, hook, memory_order_release);
    register_unlock();
    return error;
}
