#include "clr/subscription.h"

#include "clr/event.h"
#include "clr/handles.h"
#include "clr/names.h"
#include "clr/runtime.h"
#include "sampling/samples.h"
#include "sampling/thinning.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/thread.h"

#include <string.h>

#define KEYWORD_GC UINT64_C(0x1)
#define KEYWORD_CONTENTION UINT64_C(0x4000)
#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)
#define MEMORY_KINDS (KIND_BIT(PROFILE_ALLOC) | KIND_BIT(PROFILE_HEAP))
#define LONGEST_START (300 * MILLISECOND)
#define SETTLING (10 * MILLISECOND) /* for an event source's constructor to end */
#define SERVICE_START (2 * SECOND)

/* Events of these sizes are never passed over. */
#define LARGE_BYTES 4e6
#define LONG_NANOSECONDS 1e6

enum { LEVEL_INFORMATIONAL = 4, LEVEL_VERBOSE = 5, FIRST_WITH_SAMPLED_ALLOCATIONS = 10 };
enum stage { STAGE_NONE, STAGE_WAITING, STAGE_STARTING };

struct provider_config {
    const wchar *name;
    uint64_t keywords;
    uint32_t level;
    const wchar *filter;
};

_Atomic uint64_t collections_started;
_Atomic uint64_t collections_finished;

static struct provider_config provider = {u"Microsoft-Windows-DotNETRuntime", 0,
                                          LEVEL_INFORMATIONAL, NULL};
static bool has_type_frames;
static int64_t delay;
static _Atomic enum stage stage;
static sem_t runtime_up;
static sem_t started;
static uint64_t session;

static void subscribe(void)
{
    enum stage expected = STAGE_WAITING;
    wait_for(&runtime_up, LONGEST_START);
    const struct timespec pause = timespec_of(delay);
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
    delay = settings->output.length ? SETTLING : SERVICE_START;
    if (kinds & MEMORY_KINDS) {
        provider.keywords = has_sampling ? KEYWORD_ALLOCATION_SAMPLING : KEYWORD_GC;
        provider.level = has_sampling ? LEVEL_INFORMATIONAL : LEVEL_VERBOSE;
    }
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

void subscription_runtime_is_up(void)
{
    if (stage == STAGE_WAITING)
        sem_post(&runtime_up);
}

/* Returns whether there is a session, to one caller only. */
static bool settle(void)
{
    return atomic_exchange(&stage, STAGE_NONE) == STAGE_STARTING &&
           wait_for(&started, 2 * LONGEST_START) && session;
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
    sample->collections = collections_started;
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

void subscription_take_event(uint32_t id, const uint8_t *payload, uint32_t size)
{
    int saved_errno = errno;
    unsigned wanted = samples_wanted();
    struct allocation allocation;
    double nanoseconds;
    if ((id == EVENT_ALLOCATION_TICK || id == EVENT_ALLOCATION_SAMPLED) && wanted & MEMORY_KINDS &&
        event_parse_allocation(id, payload, size, &allocation))
        take_allocation(&allocation);
    else if (id == EVENT_CONTENTION_STOP && wanted & KIND_BIT(PROFILE_LOCK) &&
             event_parse_contention(payload, size, &nanoseconds))
        take_contention(nanoseconds);
    errno = saved_errno;
}

void subscription_take_exception(clr_id object)
{
    double weight =
        samples_wanted() & KIND_BIT(PROFILE_EXCEPTION) ? thinning_weight(PROFILE_EXCEPTION, 0) : 0;
    struct sample *sample = weight > 0 ? samples_claim(PROFILE_EXCEPTION, weight, 0) : NULL;
    if (!sample)
        return;
    struct text type = {0};
    if (has_type_frames)
        names_add_type_of(&type, object);
    submit(sample, &type);
    text_free(&type);
}
