#include "agent/runtimes/clr/subscription.h"

#include "agent/runtimes/clr/event.h"
#include "agent/runtimes/clr/handles.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/runtime.h"
#include "agent/samplers/events/thinning.h"
#include "agent/session/own_threads.h"
#include "agent/session/queue.h"
#include "base/clock.h"
#include "base/log.h"

#include <string.h>

#define KEYWORD_GC UINT64_C(0x1)
#define KEYWORD_CONTENTION UINT64_C(0x4000)
#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)
#define MEMORY_KINDS (KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP))
#define LONGEST_START (600 * MILLISECOND) /* of the session */
#define IDLE (150 * MILLISECOND)
#define SETTLING (10 * MILLISECOND) /* for an event source's constructor to end */

/* Events of these sizes are never passed over. */
#define LARGE_BYTES 4e6
#define LONG_NANOSECONDS 1e6

enum {
    LEVEL_INFORMATIONAL = 4,
    LEVEL_VERBOSE = 5,
    FIRST_WITH_MANAGED_LOCK = 9,
    FIRST_WITH_SAMPLED_ALLOCATIONS = 10
};
enum stage { STAGE_NONE, STAGE_WAITING, STAGE_STARTING };

struct provider_config {
    const wchar *name;
    uint64_t keywords;
    uint32_t level;
    const wchar *filter;
};

static struct provider_config provider = {u"Microsoft-Windows-DotNETRuntime", 0,
                                          LEVEL_INFORMATIONAL, NULL};
static bool has_type_frames;
static _Atomic enum stage stage;
static sem_t runtime_up;
static sem_t started;
static uint64_t session;
static atomic_bool has_event_sources;

/* A session that started before the runtime's event source would have its manifest built on the
 * application's thread, and would sample that. Where EventSource is switched off none is ever made.
 * That is taken to be so once the process has used three times the CPU time that it took to load
 * the application, or has gone idle. Neither depends on the machine's speed. */
static void wait_for_runtime(void)
{
    enum { START_UPS = 3 };
    int64_t enough = 0;
    int64_t last_cpu = 0;
    int64_t busy_at = now(CLOCK_MONOTONIC);
    while (!wait_for(&runtime_up, SETTLING) && stage == STAGE_WAITING) {
        int64_t cpu = now(CLOCK_PROCESS_CPUTIME_ID) - thread_own_cpu_time();
        if (!enough && runtime_has_application())
            enough = START_UPS * cpu;
        if (cpu - last_cpu > SETTLING) {
            last_cpu = cpu;
            busy_at = now(CLOCK_MONOTONIC);
        }
        if ((enough && cpu > enough) || now(CLOCK_MONOTONIC) - busy_at > IDLE)
            return;
    }
}

static void subscribe(void)
{
    enum stage expected = STAGE_WAITING;
    wait_for_runtime();
    const struct timespec pause = timespec_of(SETTLING);
    nanosleep(&pause, NULL);
    if (!atomic_compare_exchange_strong(&stage, &expected, STAGE_STARTING))
        return;
    thread_admit_runtime();
    hresult result = COM_METHOD(clr_info, INFO_EVENT_PIPE_START_SESSION, uint32_t,
                                const struct provider_config *, int32_t,
                                uint64_t *)(clr_info, 1, &provider, false, &session);
    if (result != S_OK)
        log_line(LOG_ERROR, "no allocation or lock profiles: the runtime gives no events (0x%08x)",
                 (unsigned)result);
    sem_post(&started);
}

void subscription_start(const struct settings *settings)
{
    unsigned kinds = settings->kinds;
    bool has_sampling = runtime_major_version() >= FIRST_WITH_SAMPLED_ALLOCATIONS;
    has_type_frames = settings->shows_types;
    if (kinds & MEMORY_KINDS) {
        provider.keywords = has_sampling ? KEYWORD_ALLOCATION_SAMPLING : KEYWORD_GC;
        provider.level = has_sampling ? LEVEL_INFORMATIONAL : LEVEL_VERBOSE;
    }
    if (kinds & KIND_BIT(PROFILE_HEAP))
        provider.keywords |= KEYWORD_GC;
    if (kinds & KIND_BIT(PROFILE_LOCK))
        provider.keywords |= KEYWORD_CONTENTION;
    if (!provider.keywords)
        return;
    sem_init(&runtime_up, 0, 0);
    sem_init(&started, 0, 0);
    stage = STAGE_WAITING;
    int error = thread_start(THREAD_SUBSCRIBER, subscribe);
    if (error)
        log_line(LOG_ERROR, "no allocation or lock profiles: cannot start a thread: %s",
                 strerror(error));
}

bool subscription_misses_managed_locks(void)
{
    return provider.keywords & KEYWORD_CONTENTION && !has_event_sources &&
           runtime_major_version() >= FIRST_WITH_MANAGED_LOCK;
}

void subscription_runtime_is_up(void)
{
    has_event_sources = true;
    if (stage == STAGE_WAITING)
        sem_post(&runtime_up);
}

/* Returns whether there is a session, to one caller only. */
static bool settle(void)
{
    return atomic_exchange(&stage, STAGE_NONE) == STAGE_STARTING &&
           wait_for(&started, LONGEST_START) && session;
}

void subscription_cancel(void)
{
    settle();
}

void subscription_stop(void)
{
    if (!settle())
        return;
    thread_admit_runtime();
    COM_METHOD(clr_info, INFO_EVENT_PIPE_STOP_SESSION, uint64_t)(clr_info, session);
}

static void submit(struct sample *sample, const struct text *type)
{
    struct text cut = {0};
    if (has_type_frames && type->length > 0)
        text_add_valid(&cut, type->bytes, sizeof sample->type - 1);
    memcpy(sample->type, text_string(&cut), cut.length + 1);
    text_free(&cut);
    sample_walk(sample, &(struct jitunwind_walk_options){0});
    sample_note_thread(sample);
    samples_submit(sample);
}

/* No collection can start meanwhile, so this must never wait for another thread. */
static void take_allocation(const struct allocation *allocation)
{
    double weight = thinning_weight(PROFILE_ALLOC, allocation->bytes / LARGE_BYTES);
    struct sample *sample = weight > 0 ? samples_claim(PROFILE_ALLOC, weight * allocation->objects,
                                                       weight * allocation->bytes)
                                       : NULL;
    if (!sample)
        return;
    struct text type = {0};
    text_add_utf16(&type, allocation->type, allocation->type_length);
    sample->birth = collections_birth(allocation->is_old);
    if (samples_wanted() & KIND_BIT(PROFILE_HEAP))
        sample->handle = handle_create(allocation->address);
    submit(sample, &type);
    text_free(&type);
}

static void take_contention(double nanoseconds)
{
    double weight = thinning_weight(PROFILE_LOCK, nanoseconds / LONG_NANOSECONDS);
    struct sample *sample =
        weight > 0 ? samples_claim(PROFILE_LOCK, weight, weight * nanoseconds) : NULL;
    if (sample)
        submit(sample, &(struct text){0});
}

/* Starting the session runs managed code, whose events are ours and not the application's. */
static bool is_subscriber(void)
{
    pid_t subscriber = thread_id_of(THREAD_SUBSCRIBER);
    return subscriber && subscriber == current_thread_id();
}

void subscription_take_event(uint32_t id, const uint8_t *payload, uint32_t size)
{
    int saved_errno = errno;
    unsigned wanted = is_subscriber() ? 0 : samples_wanted();
    struct allocation allocation;
    struct collection collection;
    double nanoseconds;
    if (id == EVENT_GC_START && event_parse_collection(payload, size, &collection))
        collections_note_start(collection.number);
    else if (id == EVENT_GC_END && event_parse_collection(payload, size, &collection))
        collections_note_end(collection.number, collection.generation);
    else if ((id == EVENT_ALLOCATION_TICK || id == EVENT_ALLOCATION_SAMPLED) &&
             wanted & MEMORY_KINDS && event_parse_allocation(id, payload, size, &allocation))
        take_allocation(&allocation);
    else if (id == EVENT_CONTENTION_STOP && wanted & KIND_BIT(PROFILE_LOCK) &&
             event_parse_contention(payload, size, &nanoseconds))
        take_contention(nanoseconds);
    errno = saved_errno;
}

/* Stands for an exception's type, and the innermost calls that threw it. */
static uint64_t key_of_throw(clr_id object)
{
    enum { FRAMES = 24, MULTIPLIER = 1000003 };
    void *pcs[FRAMES];
    clr_id type = 0;
    COM_METHOD(clr_info, INFO_GET_CLASS_FROM_OBJECT, clr_id, clr_id *)(clr_info, object, &type);
    uint64_t key = type;
    for (int i = jitunwind_backtrace(NULL, pcs, FRAMES); i-- > 0;)
        key = key * MULTIPLIER + (uintptr_t)pcs[i];
    return key;
}

void subscription_take_exception(clr_id object)
{
    if (!(samples_wanted() & KIND_BIT(PROFILE_EXCEPTION)) || is_subscriber())
        return;
    double weight =
        thinning_weight(PROFILE_EXCEPTION, thinning_share_by_rarity(key_of_throw(object)));
    struct sample *sample = weight > 0 ? samples_claim(PROFILE_EXCEPTION, weight, 0) : NULL;
    if (!sample)
        return;
    struct text type = {0};
    if (has_type_frames)
        names_add_type_of(&type, object);
    submit(sample, &type);
    text_free(&type);
}
