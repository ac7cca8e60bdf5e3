#include "agent/runtimes/clr/events.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/event.h"
#include "agent/runtimes/clr/names.h"
#include "base/clock.h"
#include "base/log.h"

#include <string.h>

#define RUNTIME_PROVIDER u"Microsoft-Windows-DotNETRuntime"
#define KEYWORD_GC UINT64_C(0x1)
#define KEYWORD_CONTENTION UINT64_C(0x4000)
#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)
#define MEMORY_KINDS (KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP))
#define LONGEST_START (600 * MILLISECOND) /* the most that the event session takes to start */
#define LONGEST_LATE_START (10 * SECOND)
#define IDLE (150 * MILLISECOND)
#define SETTLING (10 * MILLISECOND) /* for an event source's constructor to end */

/* Events of these sizes are never passed over. */
#define LARGE_BYTES 4e6
#define LONG_NANOSECONDS 1e6

enum {
    LEVEL_INFORMATIONAL = 4,
    LEVEL_VERBOSE = 5,
    OLDEST_GENERATION = 2,
    COR_PRF_HANDLE_TYPE_WEAK = 1,
    FIRST_WITH_MANAGED_LOCK = 9,
    FIRST_WITH_SAMPLED_ALLOCATIONS = 10
};

struct provider_config {
    const wchar *name;
    uint64_t keywords;
    uint32_t level;
    const wchar *filter;
};

/* A session that started before the runtime's event source would have its manifest built on the
 * application's thread, and would sample that. Where EventSource is switched off none is ever made.
 * That is taken to be so once the process has used three times the CPU time that it took to load
 * the application, or has gone idle. Neither depends on the machine's speed. */
static void wait_for_runtime(struct clr *clr)
{
    enum { START_UPS = 3 };
    int64_t enough = 0;
    int64_t last_cpu = 0;
    int64_t busy_at = now(CLOCK_MONOTONIC);
    while (!wait_for(&clr->events.runtime_up, SETTLING) && clr->events.stage == STAGE_WAITING) {
        int64_t cpu = now(CLOCK_PROCESS_CPUTIME_ID) - own_threads_cpu_time(&clr->agent->threads);
        if (!enough && clr->has_application)
            enough = START_UPS * cpu;
        if (cpu - last_cpu > SETTLING) {
            last_cpu = cpu;
            busy_at = now(CLOCK_MONOTONIC);
        }
        if ((enough && cpu > enough) || now(CLOCK_MONOTONIC) - busy_at > IDLE)
            return;
    }
}

static void unsubscribe(struct clr *clr)
{
    own_thread_unblock_runtime_signals();
    if (clr->events.session)
        COM_METHOD(clr->info, INFO_EVENT_PIPE_STOP_SESSION, uint64_t)
    (clr->info, clr->events.session);
    clr->events.session = 0;
}

static void subscribe(void *argument)
{
    struct clr *clr = argument;
    enum events_stage expected = STAGE_WAITING;
    if (!clr->is_running) {
        wait_for_runtime(clr);
        const struct timespec pause = timespec_of(SETTLING);
        nanosleep(&pause, NULL);
    }
    if (!atomic_compare_exchange_strong(&clr->events.stage, &expected, STAGE_STARTING))
        return;
    const struct provider_config provider = {RUNTIME_PROVIDER, clr->events.keywords,
                                             clr->events.level, NULL};
    unsubscribe(clr);
    hresult result = !provider.keywords
                         ? S_OK
                         : COM_METHOD(clr->info, INFO_EVENT_PIPE_START_SESSION, uint32_t,
                                      const struct provider_config *, int32_t, uint64_t *)(
                               clr->info, 1, &provider, false, &clr->events.session);
    if (result != S_OK)
        log_line(LOG_ERROR, "no allocation or lock profiles: the runtime gives no events (0x%08x)",
                 (unsigned)result);
    sem_post(&clr->events.started);
}

/* Waits for a session that is starting, and leaves that news for the next caller too. */
static bool wait_until_started(struct clr *clr, int64_t nanoseconds)
{
    return wait_for(&clr->events.started, nanoseconds) && sem_post(&clr->events.started) == 0;
}

static uint64_t keywords_for(unsigned kinds, bool has_sampling)
{
    uint64_t allocations = has_sampling ? KEYWORD_ALLOCATION_SAMPLING : KEYWORD_GC;
    return (kinds & MEMORY_KINDS ? allocations : 0) |
           (kinds & KIND_BIT(PROFILE_HEAP) ? KEYWORD_GC : 0) |
           (kinds & KIND_BIT(PROFILE_LOCK) ? KEYWORD_CONTENTION : 0);
}

void events_start(struct clr *clr, const struct settings *settings)
{
    bool has_sampling = clr->major_version >= FIRST_WITH_SAMPLED_ALLOCATIONS;
    uint64_t keywords = keywords_for(settings->kinds, has_sampling);
    clr->events.has_type_frames = settings->shows_types;
    if (clr->events.stage == STAGE_NONE)
        clr->events.keywords = 0;
    else /* an earlier session is replaced, once it has started */
        sem_post(&clr->events.runtime_up);
    if ((clr->events.stage != STAGE_NONE && !wait_until_started(clr, LONGEST_LATE_START)) ||
        keywords == clr->events.keywords)
        return;
    clr->events.keywords = keywords;
    clr->events.level =
        settings->kinds & MEMORY_KINDS && !has_sampling ? LEVEL_VERBOSE : LEVEL_INFORMATIONAL;
    sem_init(&clr->events.runtime_up, 0, 0);
    sem_init(&clr->events.started, 0, 0);
    clr->events.stage = STAGE_WAITING;
    int error = own_thread_start(&clr->agent->threads, THREAD_SUBSCRIBER, subscribe, clr);
    if (error) {
        clr->events.stage = STAGE_NONE;
        log_line(LOG_ERROR, "no allocation or lock profiles: cannot start a thread: %s",
                 strerror(error));
    } else if (clr->is_running) {
        wait_until_started(clr, LONGEST_LATE_START);
    }
}

bool events_miss_managed_locks(struct clr *clr)
{
    return clr->events.keywords & KEYWORD_CONTENTION && !clr->events.has_event_sources &&
           clr->major_version >= FIRST_WITH_MANAGED_LOCK;
}

void events_note_provider(struct clr *clr)
{
    clr->events.has_event_sources = true;
    if (clr->events.stage == STAGE_WAITING)
        sem_post(&clr->events.runtime_up);
}

/* Keeps a session from starting, or waits for one that is. Returns whether there is one, and does
 * so to one caller only. */
static bool settle(struct clr *clr)
{
    return atomic_exchange(&clr->events.stage, STAGE_NONE) == STAGE_STARTING &&
           wait_for(&clr->events.started, LONGEST_START) && clr->events.session;
}

void events_cancel(struct clr *clr)
{
    settle(clr);
}

void events_stop(struct clr *clr)
{
    if (!settle(clr))
        return;
    unsubscribe(clr);
}

static void submit(struct clr *clr, struct sample *sample, const struct text *type)
{
    struct text cut = {0};
    if (clr->events.has_type_frames && type->length > 0)
        text_add_valid(&cut, type->bytes, sizeof sample->type - 1);
    memcpy(sample->type, text_string(&cut), cut.length + 1);
    text_free(&cut);
    sample_walk(clr->agent, sample, &(struct jitunwind_walk_options){0});
    sample_note_thread(clr->agent, sample);
    queue_submit(&clr->agent->queue, sample);
}

/* Returns NULL on failure. */
static void *create_weak_handle(struct clr *clr, uint64_t object)
{
    void *handle = NULL;
    hresult result = COM_METHOD(clr->info, INFO_CREATE_HANDLE, uint64_t, uint32_t,
                                void **)(clr->info, object, COR_PRF_HANDLE_TYPE_WEAK, &handle);
    return result == S_OK ? handle : NULL;
}

/* No collection can start meanwhile, so this must never wait for another thread. */
static void take_allocation(struct clr *clr, const struct allocation *allocation)
{
    double weight =
        thinning_weight(&clr->events.thinning, PROFILE_ALLOC, allocation->bytes / LARGE_BYTES);
    struct sample *sample =
        weight > 0 ? sample_begin(clr->agent, PROFILE_ALLOC, weight * allocation->objects,
                                  weight * allocation->bytes)
                   : NULL;
    if (!sample)
        return;
    struct text type = {0};
    text_add_utf16(&type, allocation->type, allocation->type_length);
    sample->birth = (struct heap_birth){clr->events.last_started, allocation->is_old};
    if (queue_wanted_kinds(&clr->agent->queue) & KIND_BIT(PROFILE_HEAP))
        sample->handle = create_weak_handle(clr, allocation->address);
    submit(clr, sample, &type);
    text_free(&type);
}

static void take_contention(struct clr *clr, double nanoseconds)
{
    double weight =
        thinning_weight(&clr->events.thinning, PROFILE_LOCK, nanoseconds / LONG_NANOSECONDS);
    struct sample *sample =
        weight > 0 ? sample_begin(clr->agent, PROFILE_LOCK, weight, weight * nanoseconds) : NULL;
    if (sample)
        submit(clr, sample, &(struct text){0});
}

/* A background collection ends after later ones. */
static void raise_to(_Atomic uint32_t *latest, uint32_t number)
{
    uint32_t known = *latest;
    while (known < number && !atomic_compare_exchange_weak(latest, &known, number))
        continue;
}

static void note_end_of(struct clr *clr, struct collection collection)
{
    if (collection.number >
        clr->events.last_started) /* it began before the session, and so before any sample */
        return;
    raise_to(&clr->events.last_finished, collection.number);
    if (collection.generation >= OLDEST_GENERATION)
        raise_to(&clr->events.last_full_finished, collection.number);
}

/* Starting the session runs managed code, whose events are ours and not the application's. */
static bool is_subscriber(struct clr *clr)
{
    pid_t subscriber = own_thread_id(&clr->agent->threads, THREAD_SUBSCRIBER);
    return subscriber && subscriber == current_thread_id();
}

void events_note_thread(struct clr *clr)
{
    if (clr->is_running && is_subscriber(clr))
        clr->events.has_event_sources = true;
}

/* EventPipe adds a provider of its own to every session, whose ids overlap with the runtime's. It
 * sends an event whenever any session ends, even another tool's. */
static bool is_from_runtime(struct clr *clr, clr_id provider)
{
    wchar name[sizeof RUNTIME_PROVIDER] = {0};
    uint32_t length = 0;
    if (provider == atomic_load_explicit(&clr->events.provider, memory_order_relaxed))
        return true;
    COM_METHOD(clr->info, INFO_EVENT_PIPE_GET_PROVIDER_INFO, clr_id, uint32_t, uint32_t *, wchar *)
    (clr->info, provider, sizeof name / sizeof *name, &length, name);
    if (memcmp(name, RUNTIME_PROVIDER, sizeof RUNTIME_PROVIDER) != 0)
        return false;
    atomic_store_explicit(&clr->events.provider, provider, memory_order_relaxed);
    return true;
}

void events_take(struct clr *clr, clr_id provider, uint32_t id, const uint8_t *payload,
                 uint32_t size)
{
    int saved_errno = errno;
    unsigned wanted = is_subscriber(clr) ? 0 : queue_wanted_kinds(&clr->agent->queue);
    struct allocation allocation;
    struct collection collection;
    double nanoseconds;
    if (!is_from_runtime(clr, provider))
        id = 0;
    if (id == EVENT_GC_START && event_parse_collection(payload, size, &collection))
        raise_to(&clr->events.last_started, collection.number);
    else if (id == EVENT_GC_END && event_parse_collection(payload, size, &collection))
        note_end_of(clr, collection);
    else if ((id == EVENT_ALLOCATION_TICK || id == EVENT_ALLOCATION_SAMPLED) &&
             wanted & MEMORY_KINDS && event_parse_allocation(id, payload, size, &allocation))
        take_allocation(clr, &allocation);
    else if (id == EVENT_CONTENTION_STOP && wanted & KIND_BIT(PROFILE_LOCK) &&
             event_parse_contention(payload, size, &nanoseconds))
        take_contention(clr, nanoseconds);
    errno = saved_errno;
}

/* Returns a hash of an exception's type, and the innermost calls that threw it. */
static uint64_t key_of_throw(struct clr *clr, clr_id object)
{
    enum { FRAMES = 24, MULTIPLIER = 1000003 };
    void *pcs[FRAMES];
    clr_id type = 0;
    COM_METHOD(clr->info, INFO_GET_CLASS_FROM_OBJECT, clr_id, clr_id *)(clr->info, object, &type);
    uint64_t key = type;
    for (int i = jitunwind_backtrace(NULL, pcs, FRAMES); i-- > 0;)
        key = key * MULTIPLIER + (uintptr_t)pcs[i];
    return key;
}

void events_take_exception(struct clr *clr, clr_id object)
{
    if (!(queue_wanted_kinds(&clr->agent->queue) & KIND_BIT(PROFILE_EXCEPTION)) ||
        is_subscriber(clr))
        return;
    double weight =
        thinning_weight(&clr->events.thinning, PROFILE_EXCEPTION,
                        thinning_share_by_rarity(&clr->events.thinning, key_of_throw(clr, object)));
    struct sample *sample =
        weight > 0 ? sample_begin(clr->agent, PROFILE_EXCEPTION, weight, 0) : NULL;
    if (!sample)
        return;
    struct text type = {0};
    if (clr->events.has_type_frames)
        names_add_type_of(clr, &type, object);
    submit(clr, sample, &type);
    text_free(&type);
}
