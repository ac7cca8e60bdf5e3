#include "profile/queries/merge.h"

#include <string.h>

static const char *keep(struct catalog *catalog, const char *string)
{
    return string ? catalog_text(catalog, catalog_string(catalog, string)) : NULL;
}

static struct value_type keep_type(struct catalog *catalog, struct value_type type)
{
    return (struct value_type){keep(catalog, type.name), keep(catalog, type.unit), NULL};
}

void merge_start(struct merge *merge, struct catalog *catalog, const struct profile_type *type)
{
    *merge = (struct merge){
        .profile = {.type = &merge->type, .catalog = catalog, .pauses = &merge->pauses},
        .type = *type};
    merge->type.name = keep(catalog, type->name);
    merge->type.period = keep_type(catalog, type->period);
    for (unsigned i = 0; i < type->value_count; i++)
        merge->type.values[i] = keep_type(catalog, type->values[i]);
}

/* Returns 0 unless the unit is one of time. */
static double nanoseconds_in(const char *unit)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    const double step = 1000;
    double size = 1;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i]) == 0)
            return size;
        size *= step;
    }
    return 0;
}

/* Returns what a value in one unit is multiplied by to be in another, or 0 if they are unlike. */
static double factor_between(const char *from, const char *to)
{
    if (strcmp(from, to) == 0)
        return 1;
    return nanoseconds_in(to) > 0 ? nanoseconds_in(from) / nanoseconds_in(to) : 0;
}

bool merge_accepts(const struct merge *merge, const struct profile *part)
{
    const struct value_type *ours = shown_type(&merge->profile);
    const struct value_type *theirs = shown_type(part);
    return strcmp(ours->name, theirs->name) == 0 && factor_between(ours->unit, theirs->unit) > 0;
}

void merge_take_finer_unit(struct merge *merge, const struct profile *other)
{
    struct profile *profile = &merge->profile;
    unsigned shown = merge->type.value_count - 1;
    double factor = factor_between(shown_type(profile)->unit, shown_type(other)->unit);
    if (factor <= 1)
        return;
    for (size_t i = 0; i < profile->values.count; i++)
        profile->values.items[i].sums[shown] *= factor;
    for (size_t i = 0; i < profile->timeline.entries.count; i++)
        profile->timeline.entries.items[i].values[shown] *= factor;
    merge->type.values[shown].unit = keep(profile->catalog, shown_type(other)->unit);
}

static void keep_last_value(double values[MOST_VALUES])
{
    values[0] = values[1];
    values[1] = 0;
}

/* A count of samples cannot be added up if a part lacks it, or was sampled at another rate. */
static void drop_count_if_unlike(struct merge *merge, const struct profile *part)
{
    struct profile *profile = &merge->profile;
    bool has_other_rate = merge->type.folded_value == 0 && part->period != profile->period;
    if (merge->type.value_count == 1 || (part->type->value_count > 1 && !has_other_rate))
        return;
    for (size_t i = 0; i < profile->values.count; i++)
        keep_last_value(profile->values.items[i].sums);
    for (size_t i = 0; i < profile->timeline.entries.count; i++)
        keep_last_value(profile->timeline.entries.items[i].values);
    merge->type.values[0] = merge->type.values[1];
    merge->type.value_count = 1;
    merge->type.folded_value = 0;
}

/* Returns our id for each of a catalog's locations, indexed by its id there, or NULL. */
static uint32_t *copy_locations(struct catalog *catalog, const struct catalog *from)
{
    uint32_t *ids = calloc((size_t)from->locations.count + 1, sizeof *ids);
    for (uint32_t id = 1; ids && id <= from->locations.count; id++) {
        ids[id] = catalog_copy_location(catalog, from, id);
        if (!ids[id]) {
            free(ids);
            return NULL;
        }
    }
    return ids;
}

static bool add_samples(struct merge *merge, const struct profile *part, const uint32_t *ids)
{
    struct VECTOR(uint32_t) locations = {0};
    double factor = factor_between(shown_type(part)->unit, shown_type(&merge->profile)->unit);
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < profile_sample_count(part); i++) {
        struct timed_stack sample = profile_sample(part, i);
        locations.count = 0;
        for (size_t depth = 0; depth < sample.stack.depth; depth++)
            vector_add(&locations, ids[sample.stack.locations[depth]]);
        sample.stack.locations = locations.items;
        sample.stack.values[part->type->value_count - 1] *= factor;
        if (part->type->value_count > merge->type.value_count)
            keep_last_value(sample.stack.values);
        is_whole = !locations.failed && profile_add_at(&merge->profile, &sample.stack, sample.when);
    }
    vector_free(&locations);
    return is_whole;
}

static int64_t add_without_overflow(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static void add_recording(struct merge *merge, struct interval when)
{
    vector_add(&merge->parts, when);
    merge->parts_without_length += when.length == 0;
    merge->length = add_without_overflow(merge->length, when.length);
}

static void add_times(struct merge *merge, const struct profile *part,
                      const struct recordings *recordings)
{
    struct profile *profile = &merge->profile;
    int64_t start = part->start_nanoseconds;
    int64_t duration = part->duration_nanoseconds > 0 ? part->duration_nanoseconds : 0;
    for (size_t i = 0; i < recordings->count; i++)
        add_recording(merge, recordings->items[i]);
    if (recordings->count == 0)
        add_recording(merge, (struct interval){start, duration});
    merge->parts_without_times += part->stacks.count > 0 && !profile_has_times(part);
    if (start > 0 && (profile->start_nanoseconds == 0 || start < profile->start_nanoseconds))
        profile->start_nanoseconds = start;
    if (start > 0 && add_without_overflow(start, duration) > merge->end)
        merge->end = add_without_overflow(start, duration);
    if (part->timeline.resolution > profile->timeline.resolution)
        profile->timeline.resolution = part->timeline.resolution;
    profile->duration_nanoseconds =
        profile_has_times(profile) ? merge->end - profile->start_nanoseconds : merge->length;
    pauses_add_between(&merge->pauses, part->pauses, 0, INT64_MAX);
}

bool merge_add(struct merge *merge, const struct profile *part, const struct recordings *recordings)
{
    if (merge->parts.count == 0)
        merge->profile.period = part->period;
    drop_count_if_unlike(merge, part);
    merge_take_finer_unit(merge, part);
    catalog_copy_numeric_labels(merge->profile.catalog, part->catalog);
    uint32_t *ids = copy_locations(merge->profile.catalog, part->catalog);
    bool is_whole = ids && add_samples(merge, part, ids);
    free(ids);
    add_times(merge, part, recordings);
    return is_whole && !merge->pauses.failed && !merge->parts.failed;
}

double merge_length_in(const struct merge *merge, struct interval range)
{
    double length = 0;
    for (size_t i = 0; i < merge->parts.count; i++) {
        struct interval part = merge->parts.items[i];
        if (interval_clip(&part, range.start, interval_end(range)) > 0)
            length += (double)part.length;
    }
    return length;
}

void merge_free(struct merge *merge)
{
    profile_clear(&merge->profile);
    vector_free(&merge->pauses);
    vector_free(&merge->parts);
}
