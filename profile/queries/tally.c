#include "profile/queries/tally.h"

#include <string.h>

void tally_next_sample(struct tally *tally, const struct profile *profile, enum side side)
{
    tally->profile = profile;
    tally->side = side;
    tally->sample++;
}

static struct row *row_of(struct tally *tally, struct row_key key)
{
    int32_t number = intern(&tally->keys, &key, sizeof key);
    tally->rows.failed |= number == INTERN_FAILED;
    if ((size_t)number == tally->rows.count) {
        const char *name = catalog_text(tally->profile->catalog, key.name);
        vector_add(&tally->rows, (struct row){.key = key, .name = name});
    }
    return tally->rows.failed ? NULL : &tally->rows.items[number];
}

void tally_add(struct tally *tally, struct row_key key, double value, bool is_self)
{
    struct row *row = row_of(tally, key);
    if (!row)
        return;
    if (is_self)
        row->sums[MEASURE_SELF][tally->side] += value;
    if (row->last_sample != tally->sample)
        row->sums[MEASURE_TOTAL][tally->side] += value;
    row->last_sample = tally->sample;
}

void tally_add_detail(struct tally *tally, struct row_key key, uint32_t detail, double value)
{
    const uint32_t pair[] = {key.name, key.number, detail};
    struct row *row = tally->side == SIDE_PROFILE ? row_of(tally, key) : NULL;
    int32_t number = row ? intern(&tally->details, pair, sizeof pair) : INTERN_FAILED;
    if (number == INTERN_FAILED)
        return;
    /* The table's 64-bit value holds the bits of a double, and it starts as 0.0. */
    double sum;
    memcpy(&sum, &tally->details.entries[number].value, sizeof sum);
    sum += value;
    memcpy(&tally->details.entries[number].value, &sum, sizeof sum);
    if (sum > row->detail_sum || !row->detail) {
        row->detail = detail;
        row->detail_sum = sum;
    }
}

static int by_key(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->key.number > b->key.number) - (a->key.number < b->key.number);
}

static int largest_first(const struct row *a, const struct row *b, enum measure first,
                         enum measure second)
{
    const enum measure measures[] = {first, second};
    for (size_t i = 0; i < MEASURES; i++) {
        double ours = __builtin_fabs(row_change(a, measures[i]));
        double theirs = __builtin_fabs(row_change(b, measures[i]));
        if (ours != theirs)
            return ours > theirs ? -1 : 1;
    }
    return by_key(a, b);
}

static int by_self(const void *left, const void *right)
{
    return largest_first(left, right, MEASURE_SELF, MEASURE_TOTAL);
}

static int by_total(const void *left, const void *right)
{
    return largest_first(left, right, MEASURE_TOTAL, MEASURE_SELF);
}

void tally_sort(struct tally *tally, enum measure measure)
{
    vector_sort(&tally->rows, measure == MEASURE_SELF ? by_self : by_total);
}

void tally_sort_by_key(struct tally *tally)
{
    vector_sort(&tally->rows, by_key);
}

void tally_free(struct tally *tally)
{
    vector_free(&tally->rows);
    intern_free(&tally->keys);
    intern_free(&tally->details);
}
