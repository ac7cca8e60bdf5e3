#include "agent/samplers/events/heap.h"

#include "agent/runtimes/clr/handles.h"
#include "agent/session/sample_labels.h"
#include "agent/session/stacks.h"
#include "agent/settings/settings.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OBJECTS = 8192, OBJECTS = 0, BYTES = 1 };

struct tracked {
    struct tracked *next;
    void *handle;
    struct heap_birth birth;
    double values[MOST_VALUES];
    size_t labels_size;
    size_t depth;
    uint32_t locations[]; /* then the labels */
};

static struct tracked *all;
static size_t count;

static void discard(struct tracked **link)
{
    struct tracked *object = *link;
    *link = object->next;
    handle_destroy(object->handle);
    free(object);
    count--;
}

/* Those that stand for less than the average are kept by chance, and then stand for the average. So
 * the expected totals stay as they were. */
static void thin_out(void)
{
    double total = 0;
    for (const struct tracked *object = all; object; object = object->next)
        total += object->values[BYTES];
    double least = 2 * total / (double)count;
    for (struct tracked **link = &all; *link;) {
        double *values = (*link)->values;
        double chance = values[BYTES] < least ? values[BYTES] / least : 1;
        if (random_fraction() >= chance) {
            discard(link);
            continue;
        }
        values[OBJECTS] /= chance;
        values[BYTES] /= chance;
        link = &(*link)->next;
    }
}

void heap_track(struct window *window, const struct sample *sample, const struct stack *stack)
{
    struct text labels = {0};
    sample_labels_add(&labels, window->settings, NULL, &sample->context, false);
    sample_labels_add_thread(&labels, window->settings, sample->thread, sample->thread_name);
    size_t size = stack->depth * sizeof *stack->locations;
    struct tracked *object = malloc(sizeof *object + size + labels.length);
    if (object) {
        *object = (struct tracked){all,           sample->handle,
                                   sample->birth, {sample->values[OBJECTS], sample->values[BYTES]},
                                   labels.length, stack->depth};
        memcpy(object->locations, stack->locations, size);
        memcpy(object->locations + stack->depth, text_string(&labels), labels.length);
        all = object;
        if (++count >= MOST_OBJECTS)
            thin_out();
    } else {
        handle_destroy(sample->handle);
        LOG_ONCE(LOG_WARN, "out of memory: the live heap is undercounted");
    }
    text_free(&labels);
}

static void discard_dead(void)
{
    for (struct tracked **link = &all; *link;) {
        if (handle_is_alive((*link)->handle))
            link = &(*link)->next;
        else
            discard(link);
    }
}

/* A sweep touches every object, so it waits for a collection, and until their number has grown. */
void heap_sweep(void)
{
    static uint32_t swept_at;
    static size_t survivors;
    uint32_t finished = collections_done().any;
    if (finished == swept_at || count < survivors + survivors / 8 + MOST_OBJECTS / 64)
        return;
    swept_at = finished;
    discard_dead();
    survivors = count < MOST_OBJECTS / 2 ? count : MOST_OBJECTS / 2;
}

void heap_add_live(struct window *window)
{
    const struct collections_done done = collections_done();
    discard_dead();
    for (const struct tracked *object = all; object; object = object->next) {
        const struct stack stack = {object->locations,
                                    object->depth,
                                    (const char *)(object->locations + object->depth),
                                    object->labels_size,
                                    {object->values[OBJECTS], object->values[BYTES]}};
        if (collections_have_examined(done, object->birth))
            window_add(window, PROFILE_HEAP, &stack);
    }
}

void heap_move_stacks(struct catalog *catalog, const struct catalog *old)
{
    for (struct tracked **link = &all; *link;) {
        if (stacks_move((*link)->locations, (*link)->depth, catalog, old))
            link = &(*link)->next;
        else
            discard(link);
    }
}

void heap_forget_all(void)
{
    while (all)
        discard(&all);
}
