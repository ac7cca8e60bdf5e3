#include "cli/report/query.h"

#include "base/clock.h"
#include "cli/support/terminal.h"
#include "profile/formats/pprof_reader.h"
#include "profile/queries/methods.h"

/* The writers round sums to 64-bit integers. */
static const double largest_total = 0x1p62;

/* Returns the index of a word among the choices, or their count. No word means the first. */
static unsigned choose(const char *word, const char *const *choices, unsigned count)
{
    unsigned index = 0;
    while (word && index < count && strcasecmp(word, choices[index]) != 0)
        index++;
    return index;
}

static bool split_labels(struct query *query)
{
    const struct option_list *labels = &query->options->labels;
    for (size_t i = 0; i < labels->count; i++) {
        const char *equals = strchr(labels->items[i], '=');
        if (!equals || equals == labels->items[i])
            return complain("--label must be NAME=VALUE, not \"%s\"", labels->items[i]);
        query->label_names[i] = strdup(labels->items[i]);
        if (!query->label_names[i])
            return complain("out of memory");
        query->label_names[i][equals - labels->items[i]] = '\0';
    }
    return true;
}

bool query_start(struct query *query, const struct query_options *options)
{
    static const char *const orders[MEASURES] = {"self", "total"};
    static const char *const normalizations[NORMALIZATIONS] = {"length", "total", "none"};
    *query =
        (struct query){.options = options,
                       .order = choose(options->sort, orders, MEASURES),
                       .normalization = choose(options->normalize, normalizations, NORMALIZATIONS),
                       .from = options->from ? options_moment("--from", options->from) : 0,
                       .to = options->to ? options_moment("--to", options->to) : INT64_MAX};
    if (query->order == MEASURES)
        return complain("--sort must be self or total, not \"%s\"", options->sort);
    if (query->normalization == NORMALIZATIONS)
        return complain("--normalize must be length, total or none, not \"%s\"",
                        options->normalize);
    if (options->normalize && options->bases.count == 0)
        return complain("--normalize needs --base");
    if (query->to <= query->from)
        return complain("--to must be later than %s", options->from ? "--from" : "0");
    return split_labels(query);
}

static bool match(const struct query *query, const struct catalog *catalog, const char *option,
                  const char *pattern, bool **marks)
{
    struct text error = {0};
    if (!pattern)
        return true;
    *marks = methods_matching(catalog, query->shown, pattern, &error);
    if (!*marks)
        complain("%s \"%s\" cannot be used as a regular expression: %s", option, pattern,
                 error.length ? error.bytes : "out of memory");
    text_free(&error);
    return *marks != NULL;
}

bool query_match_frames(struct query *query, struct catalog *catalog)
{
    query->shown = methods_shown_names(catalog);
    if (!query->shown)
        return complain("out of memory");
    return match(query, catalog, "--focus", query->options->focus, &query->focus) &&
           match(query, catalog, "--ignore", query->options->ignore, &query->ignore);
}

static bool selects_times(const struct query *query)
{
    return query->options->from || query->options->to;
}

bool query_selects(const struct query *query)
{
    return query->focus || query->ignore || query->options->labels.count || selects_times(query);
}

bool query_groups_by_time(const struct query *query, const struct profile *profile)
{
    const char *by = query->options->by;
    return by && strcmp(by, "time") == 0 && !key_is_used(profile, (struct label_key){by, NULL});
}

static bool check_label(const struct profile *profile, const char *role, const char *name)
{
    struct text names = {0};
    if (profile->stacks.count == 0 || key_is_used(profile, key_resolve(profile, name)))
        return true;
    key_add_names(&names, profile);
    complain("the %s %s has no label \"%s\"%s%s", shown_type(profile)->name, role, name,
             names.length ? ", only " : ", nor any other", text_string(&names));
    text_free(&names);
    return false;
}

static bool check_times(const struct query *query, const struct merge *merge, const char *role)
{
    const struct profile *profile = &merge->profile;
    const char *type = shown_type(profile)->name;
    if (merge->parts_without_times > 0)
        return complain("%s %s %s has no times; the .pb.gz files of record and attach have them, "
                        "for every type but heap",
                        merge->parts.count > 1 ? "a part of the" : "the", type, role);
    if (profile->stacks.count > 0 && profile->duration_nanoseconds == 0)
        return complain("the %s %s states no length, so its times cannot be used", type, role);
    if (profile->stacks.count > 0 && query->from >= profile->duration_nanoseconds)
        return complain("--from is past the end of the %s %s, which lasts %.2f s", type, role,
                        (double)profile->duration_nanoseconds / (double)SECOND);
    return true;
}

static bool check(const struct query *query, const struct merge *merge, const char *role)
{
    const struct query_options *options = query->options;
    bool groups_by_time = query_groups_by_time(query, &merge->profile);
    if (groups_by_time && options->bases.count > 0)
        return complain("--by time cannot be used with --base, since two runs share no moments");
    for (size_t i = 0; i < options->labels.count; i++) {
        if (!check_label(&merge->profile, role, query->label_names[i]))
            return false;
    }
    if (options->by && !groups_by_time && !check_label(&merge->profile, role, options->by))
        return false;
    return !(selects_times(query) || groups_by_time) || check_times(query, merge, role);
}

static struct extent extent_of(const struct query *query, const struct merge *merge)
{
    const struct profile *whole = &merge->profile;
    const struct filter times = {.from = query->from, .to = query->to};
    struct extent extent = {merge->parts_without_length ? 0 : (double)merge->length,
                            profile_total(whole)};
    struct selection selection;
    if (!selects_times(query) || whole->duration_nanoseconds <= 0)
        return extent;
    if (filter_apply(&times, whole, 1, &selection))
        extent.total = profile_total(&selection.profile);
    if (extent.length > 0)
        extent.length = merge_length_in(merge, filter_range(&times, whole));
    selection_free(&selection);
    return extent;
}

static bool select_side(const struct query *query, struct answer *answer, enum side side,
                        double scale)
{
    const struct profile *whole = &answer->wholes[side]->profile;
    struct label_test tests[MOST_REPEATS];
    const struct filter filter = {query->focus, query->ignore, tests, query->options->labels.count,
                                  query->from,  query->to};
    for (size_t i = 0; i < filter.label_count; i++) {
        const char *name = query->label_names[i];
        tests[i] = (struct label_test){key_resolve(whole, name), name + strlen(name) + 1};
    }
    if (!filter_apply(&filter, whole, scale, &answer->selections[side]))
        return complain("out of memory");
    return profile_total(&answer->selections[side].profile) < largest_total ||
           complain("the total of %s overflows, once the files are merged or scaled",
                    shown_type(whole)->name);
}

bool query_answer(const struct query *query, struct answer *answer)
{
    const struct merge *ours = answer->wholes[SIDE_PROFILE];
    const struct merge *base = answer->wholes[SIDE_BASE];
    if (!check(query, ours, "profile") || (base && !check(query, base, "base")))
        return false;
    const struct extent extent = extent_of(query, ours);
    answer->lengths[SIDE_PROFILE] = extent.length;
    if (base) {
        const struct extent base_extent = extent_of(query, base);
        answer->lengths[SIDE_BASE] = base_extent.length;
        answer->base_scale =
            compare_scale(&ours->type, query->normalization, extent, base_extent, &answer->scaling);
    }
    return select_side(query, answer, SIDE_PROFILE, 1) &&
           (!base || select_side(query, answer, SIDE_BASE, answer->base_scale));
}

void answer_free(struct answer *answer)
{
    for (enum side side = 0; side < SIDES; side++)
        selection_free(&answer->selections[side]);
    text_free(&answer->scaling);
}

void query_free(struct query *query)
{
    for (size_t i = 0; i < MOST_REPEATS; i++)
        free(query->label_names[i]);
    free(query->shown);
    free(query->focus);
    free(query->ignore);
}
