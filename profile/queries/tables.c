#include "profile/queries/tables.h"

#include "profile/queries/application.h"

#include <string.h>

#define TYPE_PREFIX "cls:"

/* So small that a type or a wait is a group's hottest only if no method of the application is. */
static const double weight_outside_application = 0x1p-64;

/* What a table is asked about. Each table uses only some of the members. */
struct question {
    const struct subject *subject;
    uint32_t method;
    struct label_key key;
};

typedef void counter(const struct question *question, const struct stack *stack, double value,
                     struct tally *tally);

bool subject_has_idle(const struct subject *subject)
{
    const struct profile_type *type = subject->sides[SIDE_PROFILE]->type;
    return strcmp(type->values[type->value_count - 1].name, "wall") == 0;
}

static double shown_value(const struct profile *profile, const struct stack *stack)
{
    return stack->values[profile->type->value_count - 1];
}

static bool is_skipped(const struct subject *subject, const struct stack *stack)
{
    return subject->skips_idle && application_is_idle(subject->sides[SIDE_PROFILE]->catalog, stack);
}

double subject_total(const struct subject *subject, enum side side)
{
    const struct profile *profile = subject->sides[side];
    double total = 0;
    for (uint32_t i = 0; profile && i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        total += is_skipped(subject, &stack) ? 0 : shown_value(profile, &stack);
    }
    return total;
}

static struct tally count_stacks(struct question question, counter *count)
{
    struct tally tally = {0};
    for (enum side side = 0; side < SIDES && question.subject->sides[side]; side++) {
        const struct profile *profile = question.subject->sides[side];
        for (uint32_t i = 0; i < profile->stacks.count; i++) {
            const struct stack stack = profile_stack(profile, i);
            tally_next_sample(&tally, profile, side);
            if (shown_value(profile, &stack) > 0 && !is_skipped(question.subject, &stack))
                count(&question, &stack, shown_value(profile, &stack), &tally);
        }
    }
    return tally;
}

static struct row_key method_at(const struct subject *subject, const struct stack *stack,
                                size_t index)
{
    return (struct row_key){index < stack->depth ? subject->shown[stack->locations[index]] : 0, 0};
}

static void count_methods(const struct question *question, const struct stack *stack, double value,
                          struct tally *tally)
{
    size_t self = application_index_of_self(tally->profile->catalog, stack);
    for (size_t i = 0; i < stack->depth; i++)
        tally_add(tally, method_at(question->subject, stack, i), value, i == self);
}

struct tally table_of_methods(const struct subject *subject)
{
    return count_stacks((struct question){.subject = subject}, count_methods);
}

static void count_application(const struct question *question, const struct stack *stack,
                              double value, struct tally *tally)
{
    const struct catalog *catalog = tally->profile->catalog;
    size_t nearest = application_nearest(catalog, stack);
    const char *leaf = catalog_describe(catalog, stack->locations[0]).name;
    bool shows_leaf = nearest == 0 || nearest == stack->depth ||
                      strncmp(leaf, TYPE_PREFIX, strlen(TYPE_PREFIX)) == 0;
    const struct row_key key = method_at(question->subject, stack, nearest);
    const struct row_key detail = method_at(question->subject, stack, shows_leaf ? 0 : nearest - 1);
    tally_add(tally, key, value, true);
    tally_add_detail(tally, key, detail.name, value);
}

struct tally table_of_application(const struct subject *subject)
{
    return count_stacks((struct question){.subject = subject}, count_application);
}

static void count_calls(const struct question *question, const struct stack *stack, double value,
                        struct tally *tally, bool wants_callers)
{
    for (size_t i = 0; i + 1 < stack->depth; i++) {
        const struct row_key callee = method_at(question->subject, stack, i);
        const struct row_key caller = method_at(question->subject, stack, i + 1);
        if (callee.name != caller.name &&
            (wants_callers ? callee.name : caller.name) == question->method)
            tally_add(tally, wants_callers ? caller : callee, value, false);
    }
}

static void count_callers(const struct question *question, const struct stack *stack, double value,
                          struct tally *tally)
{
    count_calls(question, stack, value, tally, true);
}

static void count_callees(const struct question *question, const struct stack *stack, double value,
                          struct tally *tally)
{
    count_calls(question, stack, value, tally, false);
}

struct tally table_of_callers(const struct subject *subject, uint32_t method)
{
    return count_stacks((struct question){.subject = subject, .method = method}, count_callers);
}

struct tally table_of_callees(const struct subject *subject, uint32_t method)
{
    return count_stacks((struct question){.subject = subject, .method = method}, count_callees);
}

static void count_lines(const struct question *question, const struct stack *stack, double value,
                        struct tally *tally)
{
    struct catalog *catalog = tally->profile->catalog;
    for (size_t i = 0; i < stack->depth; i++) {
        if (method_at(question->subject, stack, i).name != question->method)
            continue;
        const struct frame_description frame = catalog_describe(catalog, stack->locations[i]);
        uint32_t file = frame.line ? catalog_string(catalog, frame.file) : 0;
        tally_add(tally, (struct row_key){file, frame.line}, value, i == 0);
    }
}

struct tally table_of_lines(const struct subject *subject, uint32_t method)
{
    return count_stacks((struct question){.subject = subject, .method = method}, count_lines);
}

static void add_to_group(const struct subject *subject, const struct stack *stack, double value,
                         struct row_key group, struct tally *tally)
{
    struct catalog *catalog = tally->profile->catalog;
    bool is_idle = subject_has_idle(subject) && application_is_idle(catalog, stack);
    tally_add(tally, group, value, !is_idle);
    if (is_idle) {
        tally_add_detail(tally, group, catalog_string(catalog, "[idle]"), 0);
        return;
    }
    size_t hottest = application_index_of_self(catalog, stack);
    if (application_explains(tally->profile->type)) {
        size_t nearest = application_nearest(catalog, stack);
        if (nearest < stack->depth)
            hottest = nearest;
        else
            value *= weight_outside_application;
    }
    tally_add_detail(tally, group, method_at(subject, stack, hottest).name, value);
}

static void count_label(const struct question *question, const struct stack *stack, double value,
                        struct tally *tally)
{
    struct catalog *catalog = tally->profile->catalog;
    /* Two runs have different ids, so a comparison goes by the name alone. */
    const char *id = question->subject->sides[SIDE_BASE] ? NULL : question->key.id;
    const struct row_key group = {catalog_string(catalog, key_value(stack, question->key.name)),
                                  catalog_string(catalog, key_value(stack, id))};
    add_to_group(question->subject, stack, value, group, tally);
}

struct tally table_of_label(const struct subject *subject, struct label_key key)
{
    return count_stacks((struct question){.subject = subject, .key = key}, count_label);
}

/* A sample that lasts is shared between the steps that it covers. The first and the last step also
 * take what lies just outside the profile's duration. */
static void count_times(const struct subject *subject, const struct timed_stack *sample,
                        int64_t step, struct tally *tally)
{
    const struct profile *profile = tally->profile;
    int64_t last_step = (profile->duration_nanoseconds - 1) / step;
    int64_t first = profile_elapsed(profile, sample->when.start) / step;
    first = first < 0 ? 0 : first > last_step ? last_step : first;
    for (int64_t number = first; number <= last_step; number++) {
        int64_t start = profile->start_nanoseconds + number * step;
        struct interval when = sample->when;
        double share =
            interval_clip(&when, number ? start : 0, number < last_step ? start + step : INT64_MAX);
        if (share <= 0)
            return;
        add_to_group(subject, &sample->stack, share * shown_value(profile, &sample->stack),
                     (struct row_key){0, (uint32_t)number}, tally);
    }
}

struct tally table_of_times(const struct subject *subject, int64_t step)
{
    const struct profile *profile = subject->sides[SIDE_PROFILE];
    struct tally tally = {0};
    for (size_t i = 0; i < profile_sample_count(profile); i++) {
        const struct timed_stack sample = profile_sample(profile, i);
        tally_next_sample(&tally, profile, SIDE_PROFILE);
        count_times(subject, &sample, step, &tally);
    }
    return tally;
}
