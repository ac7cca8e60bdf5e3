#include "cli/report/answer_text.h"

#include "cli/report/groups.h"
#include "cli/report/method.h"
#include "cli/report/summary.h"
#include "cli/support/terminal.h"

/* A minute's profile, which is always a little longer than that, gets a row for each second. */
enum { DEFAULT_TIME_ROWS = 64, PERCENT = 100 };

static bool asks_for_other_table(const struct query_options *options)
{
    return options->by || options->callers || options->lines;
}

bool answer_is_wanted_as_text(const struct options *options)
{
    return options->outputs.count == 0 || options->has_top || options->query.sort ||
           asks_for_other_table(&options->query);
}

static void print_heading(const struct query *query, const struct answer *answer,
                          const struct view *view)
{
    const struct profile *profile = view->subject.sides[SIDE_PROFILE];
    const struct merge *merge = answer->wholes[SIDE_PROFILE];
    const struct value_type *type = shown_type(profile);
    double total = profile_total(profile);
    double whole = profile_total(&merge->profile);
    summary_print_total(stdout, type->name, profile, total, answer->lengths[SIDE_PROFILE]);
    if (merge->parts.count > 1)
        print_line(stdout, "Merged: the sum of %zu %s", merge->parts.count,
                   compare_is_snapshot(profile->type) ? "snapshots"
                                                      : "files, and of their lengths");
    if (query_selects(query) && whole > 0)
        print_line(stdout, "Selected: %.1f%% of %s", PERCENT * total / whole,
                   amount_of(whole, type->unit).text);
    if (!view_compares(view))
        return;
    double base = subject_total(&view->subject, SIDE_BASE);
    summary_print_total(stdout, "Base", profile, base / answer->base_scale,
                        answer->lengths[SIDE_BASE]);
    print_line(stdout, "%s", text_string(&answer->scaling));
    print_line(stdout, "Change: %s (%+.1f%%)", view_amount(view, total - base).text,
               view_percent(view, total - base));
}

static void print_groups(const struct options *options, const struct query *query,
                         const struct answer *answer, struct view view)
{
    const struct profile *whole = &answer->wholes[SIDE_PROFILE]->profile;
    view.order = MEASURE_SELF;
    if (query_groups_by_time(query, whole)) {
        view.most_rows = options->has_top ? options->top : DEFAULT_TIME_ROWS;
        groups_print_times(&view, query->from);
    } else {
        groups_print_label(&view, key_resolve(whole, options->query.by));
    }
}

/* These comments count things in one whole file. */
static bool is_about_one_file(const char *comment)
{
    static const char *const starts[] = {"CPU time: ", "Stacks that rest on"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(comment, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static void print_closing(const struct query *query, const struct answer *answer,
                          const struct text *comments)
{
    const struct profile *profile = &answer->selections[SIDE_PROFILE].profile;
    bool is_one_file = answer->wholes[SIDE_PROFILE]->parts.count == 1 && !query_selects(query);
    struct text kept = {0};
    for (size_t at = 0; at < comments->length; at += strlen(comments->bytes + at) + 1) {
        const char *comment = comments->bytes + at;
        if (is_one_file || !is_about_one_file(comment))
            text_add_bytes(&kept, comment, strlen(comment) + 1);
    }
    summary_print_closing(stdout, profile, &kept, false);
    text_free(&kept);
}

static bool print_tables(const struct options *options, const struct query *query,
                         const struct answer *answer, const struct view *view)
{
    const struct query_options *asked = &options->query;
    bool succeeded = true;
    if (!asks_for_other_table(asked) || asked->sort)
        summary_print_methods(view);
    if (!asks_for_other_table(asked) && !view_compares(view))
        summary_print_processes(view);
    if (asked->by)
        print_groups(options, query, answer, *view);
    if (asked->callers)
        succeeded &= method_print_each(view, asked->callers, method_print_callers);
    if (asked->lines)
        succeeded &= method_print_each(view, asked->lines, method_print_lines);
    return succeeded;
}

bool answer_print(const struct options *options, const struct query *query,
                  const struct answer *answer, const struct text *comments)
{
    struct view view = {.stream = stdout,
                        .subject.shown = query->shown,
                        .order = query->order,
                        .most_rows = options->top};
    bool succeeded = true;
    view.subject.sides[SIDE_PROFILE] = &answer->selections[SIDE_PROFILE].profile;
    view.subject.sides[SIDE_BASE] =
        answer->wholes[SIDE_BASE] ? &answer->selections[SIDE_BASE].profile : NULL;
    view_measure(&view);
    print_heading(query, answer, &view);
    if (view.whole > 0)
        succeeded = print_tables(options, query, answer, &view);
    else
        print_line(stdout, "%s",
                   query_selects(query) ? "No samples match." : "The profile has no samples.");
    if (!options->query.callers && !options->query.lines)
        print_closing(query, answer, comments);
    return succeeded;
}
