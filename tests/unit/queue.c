/* The agent's queues of samples and of GC pauses, with a worker that never comes until the end. */
#include "agent/session/queue.h"
#include "agent/session/pauses.h"
#include "profile/model/limits.h"

#include <criterion/criterion.h>
#include <string.h>

static struct sample_queue queue;

static void offer(long count)
{
    sem_init(&queue.wake, 0, 0);
    for (long i = 0; i < count; i++) {
        struct sample *sample = queue_claim(&queue, PROFILE_LOCK, 1, 7);
        if (!sample)
            continue;
        sample->thread = i >= count / 4;
        queue_submit(&queue, sample);
    }
}

static void add(void *sums, const struct sample *sample)
{
    cr_assert(sample->values[1] == 7 * sample->values[0]);
    ((double *)sums)[sample->thread] += sample->values[0];
}

Test(queue, a_short_one_keeps_every_sample)
{
    double sums[2] = {0};
    offer(256);
    queue_drain(&queue, add, sums);
    cr_assert(sums[0] == 64 && sums[1] == 192);
    cr_assert_eq(limits_total(LIMIT_BACKLOG), 0);
}

/* One round's error has a deviation of about 13%, so the bounds are over six deviations wide. */
Test(queue, a_long_one_has_the_right_totals_early_and_late)
{
    enum { ROUNDS = 100, COUNT = 8000 };
    double sums[2] = {0};
    double dropped[MOST_VALUES];
    for (int round = 0; round < ROUNDS; round++) {
        offer(COUNT);
        queue_drain(&queue, add, sums);
    }
    cr_assert_float_eq(sums[0] / ROUNDS / COUNT, 0.25, 0.025);
    cr_assert_float_eq(sums[1] / ROUNDS / COUNT, 0.75, 0.075);
    cr_assert_gt(limits_total(LIMIT_BACKLOG), 0);
    cr_assert_not(queue_take_dropped(&queue, PROFILE_LOCK, dropped));
}

Test(queue, a_full_one_counts_what_it_drops)
{
    double dropped[MOST_VALUES];
    offer(5000000);
    cr_assert(queue_take_dropped(&queue, PROFILE_LOCK, dropped));
    cr_assert(dropped[0] > 1000 && dropped[1] == 7 * dropped[0]);
}

static struct sample *fill(void)
{
    struct sample *sample = queue_claim(&queue, PROFILE_LOCK, 1, 7);
    sample->thread = 0;
    memset(sample->pcs, 1, sizeof sample->pcs);
    return sample;
}

/* A page that was given back reads as zero. */
static bool is_kept(const struct sample *sample)
{
    return memchr(sample->pcs, 0, sizeof sample->pcs) == NULL;
}

Test(queue, a_backlogs_memory_is_given_back_and_samples_in_it_are_not)
{
    enum { COUNT = 200, HELD = 100, LATE = 120 };
    struct sample *samples[COUNT];
    double sums[2] = {0};
    offer(COUNT);
    queue_drain(&queue, add, sums);
    for (int i = 0; i < COUNT; i++)
        samples[i] = fill();
    for (int i = 0; i < COUNT; i++) {
        if (i != HELD && i != LATE)
            queue_submit(&queue, samples[i]);
    }
    queue_drain(&queue, add, sums);
    queue_submit(&queue, samples[LATE]);
    queue_release_memory(&queue);
    cr_assert(is_kept(samples[0]) && is_kept(samples[HELD]) && is_kept(samples[LATE]));
    cr_assert(!is_kept(samples[40]) && !is_kept(samples[110]) && !is_kept(samples[195]));
    for (int i = 0; i < COUNT; i++)
        cr_assert(i == HELD || i == LATE || fill() == samples[i]);
}

Test(queue, pauses_that_find_no_room_are_counted)
{
    static struct pause_ring ring;
    int64_t taken = 0;
    sem_init(&queue.wake, 0, 0);
    for (int64_t i = 0; i < 2048 + 5; i++)
        pauses_add(&ring, (struct gc_pause){i, i + 1}, &queue.wake);
    for (struct gc_pause pause; pauses_take(&ring, &pause); taken++)
        cr_assert_eq(pause.start, taken);
    cr_assert_eq(taken, 2048);
    cr_assert_eq(limits_total(LIMIT_PAUSES), 5);
}
