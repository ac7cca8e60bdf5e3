#include "agent/samplers/events/heap.h"

#include "agent/session/sample_labels.h"
#include "base/random.h"
#include "profile/model/labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OBJECTS = 8192, OBJECTS = 0, BYTES = 1, SPAN_ID_DIGITS = 16 };

struct tracked {
    struct tracked *next;
    void *handle;
    struct heap_birth birth;
    double values[MOST_VALUES];
    struct text labels;
    char span_id[SPAN_ID_DIGITS + 1]; /* no label, but its span may yet be renamed */
    size_t depth;
    uint32_t locations[];
};

struct heap_sampler {
    struct sampler sampler;
    struct session *session;
    struct runtime *runtime;
    struct tracked *all;
    size_t count;
    uint32_t swept_at; /* the number of the collection before the last sweep */
    size_t survivors;  /* of that sweep */
};

static void discard(struct heap_sampler *heap, struct tracked **link)
{
    struct tracked *object = *link;
    *link = object->next;
    heap->runtime->destroy_handle(heap->runtime, object->handle);
    text_free(&object->labels);
    free(object);
    heap->count--;
}

/* Makes room. An object that stands for less than twice the average is kept only by chance, and
 * then stands for that much. So the expected totals stay as they were.  */
static void thin_out(struct heap_sampler *heap)
{
    double total = 0;
    for (const struct tracked *object = heap->all; object; object = object->next)
        total += object->values[BYTES];
    double least = 2 * total / (double)heap->count;
    for (struct tracked **link = &heap->all; *link;) {
        double *values = (*link)->values;
        double chance = values[BYTES] < least ? values[BYTES] / least : 1;
        if (random_fraction() >= chance) {
            discard(heap, link);
            continue;
        }
        values[OBJECTS] /= chance;
        values[BYTES] /= chance;
        link = &(*link)->next;
    }
}

static void track(struct heap_sampler *heap, const struct sample *sample, const struct stack *stack)
{
    size_t size = stack->depth * sizeof *stack->locations;
    struct tracked *object = malloc(sizeof *object + size);
    if (!object) {
        heap->runtime->destroy_handle(heap->runtime, sample->handle);
        LOG_ONCE(LOG_WARN, "out of memory: the live heap is undercounted");
        return;
    }
    *object = (struct tracked){.next = heap->all,
                               .handle = sample->handle,
                               .birth = sample->birth,
                               .values = {sample->values[OBJECTS], sample->values[BYTES]},
                               .depth = stack->depth};
    memcpy(object->locations, stack->locations, size);
    sample_labels_add(heap->session, &object->labels, NULL, &sample->labels, false);
    sample_labels_add_thread(heap->session, &object->labels, sample->thread, sample->thread_name);
    const char *span_id = labels_find(sample->labels.list, sample->labels.size, "span_id");
    if (span_id && labels_find(object->labels.bytes, object->labels.length, "span_name"))
        (void)snprintf(object->span_id, sizeof object->span_id, "%s", span_id);
    heap->all = object;
    if (++heap->count >= MOST_OBJECTS)
        thin_out(heap);
}

static void discard_dead(struct heap_sampler *heap)
{
    for (struct tracked **link = &heap->all; *link;) {
        if (heap->runtime->is_alive(heap->runtime, (*link)->handle))
            link = &(*link)->next;
        else
            discard(heap, link);
    }
}

/* Forgets dead objects. That touches every object, so it waits until there has been a collection
 * and their number has grown. */
static void sweep(struct heap_sampler *heap)
{
    uint32_t finished = heap->runtime->collections_done(heap->runtime).any;
    if (finished == heap->swept_at ||
        heap->count < heap->survivors + heap->survivors / 8 + MOST_OBJECTS / 64)
        return;
    heap->swept_at = finished;
    discard_dead(heap);
    heap->survivors = heap->count < MOST_OBJECTS / 2 ? heap->count : MOST_OBJECTS / 2;
}

static void take(struct sampler *sampler, const struct sample *sample, const struct stack *stack)
{
    struct heap_sampler *heap = (struct heap_sampler *)sampler;
    if (!sample->handle)
        return;
    sweep(heap);
    track(heap, sample, stack);
}

/* Until a collection has examined an object, its weak handle says that it is alive whether or not
 * anything refers to it. */
static bool was_examined(struct collections_done done, struct heap_birth birth)
{
    return (birth.is_old ? done.full : done.any) > birth.last_started;
}

static void close_window(struct sampler *sampler, bool is_last)
{
    struct heap_sampler *heap = (struct heap_sampler *)sampler;
    (void)is_last;
    const struct collections_done done = heap->runtime->collections_done(heap->runtime);
    discard_dead(heap);
    for (struct tracked *object = heap->all; object; object = object->next) {
        if (*object->span_id)
            application_relabel(&heap->session->agent->application, object->span_id,
                                &object->labels);
        const struct stack stack = {object->locations,
                                    object->depth,
                                    object->labels.bytes,
                                    object->labels.length,
                                    {object->values[OBJECTS], object->values[BYTES]}};
        if (was_examined(done, object->birth) && session_takes(heap->session, PROFILE_HEAP))
            window_add(&heap->session->window, PROFILE_HEAP, &stack);
    }
}

static void move_stacks(struct sampler *sampler, const struct catalog *old)
{
    struct heap_sampler *heap = (struct heap_sampler *)sampler;
    for (struct tracked **link = &heap->all; *link;) {
        if (stacks_move((*link)->locations, (*link)->depth, &heap->session->window.catalog, old))
            link = &(*link)->next;
        else
            discard(heap, link);
    }
}

static void destroy(struct sampler *sampler)
{
    struct heap_sampler *heap = (struct heap_sampler *)sampler;
    while (heap->all)
        discard(heap, &heap->all);
    free(heap);
}

bool heap_sampler_add(struct session *session)
{
    struct heap_sampler *heap = session_allocate(sizeof *heap);
    if (!heap)
        return false;
    heap->sampler = (struct sampler){
        .take = take, .close_window = close_window, .move_stacks = move_stacks, .destroy = destroy};
    heap->session = session;
    heap->runtime = session->runtime;
    session_add_sampler(session, &heap->sampler);
    return true;
}
