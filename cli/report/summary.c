#include "cli/report/summary.h"

#include "cli/report/groups.h"
#include "cli/support/terminal.h"
#include "profile/model/comments.h"
#include "profile/model/unsampled.h"
#include "profile/queries/application.h"
#include "profile/queries/methods.h"

enum { PERCENT = 100, TENTHS = 10, WIDEST_METHOD = 60 };

struct sums {
    double total;
    double incomplete;
    double unsampled;
    double unobservable; /* the unsampled time that no sampler inside a process could have seen */
};

void summary_print_total(FILE *stream, const char *title, const struct profile *profile,
                         double total, double length)
{
    const char *unit = shown_type(profile)->unit;
    struct text line = {0};
    text_format(&line, "%s: %s", title, amount_of(total, unit).text);
    if (strcmp(unit, "nanoseconds") != 0 && strcmp(unit, "bytes") != 0)
        text_format(&line, " %s", unit);
    if (length > 0)
        text_format(&line, ", over %s", amount_of(length, "nanoseconds").text);
    print_line(stream, "%s", text_string(&line));
    text_free(&line);
}

static const char *application_name(const struct row *row)
{
    return row->key.name ? row->name : "(no application method)";
}

/* The table is there to name the application's code, however much else there is. */
static void move_remainder_last(struct tally *tally)
{
    struct row *rows = tally->rows.items;
    for (size_t i = 0; i + 1 < tally->rows.count; i++) {
        if (rows[i].key.name == 0) {
            const struct row remainder = rows[i];
            rows[i] = rows[i + 1];
            rows[i + 1] = remainder;
        }
    }
}

static void print_application(const struct view *view)
{
    const struct columns columns = {NULL, "SHARE"};
    struct tally tally = table_of_application(&view->subject);
    struct text line = {0};
    size_t count = table_sort(&tally, MEASURE_TOTAL);
    bool has_application = count > 1 || (count == 1 && tally.rows.items[0].key.name);
    const char *title = "NEAREST APPLICATION METHOD";
    int width = (int)strlen(title);
    move_remainder_last(&tally);
    count = !has_application ? 0 : count < view->most_rows ? count : view->most_rows;
    for (size_t i = 0; i < count; i++) {
        int length = (int)strnlen(application_name(&tally.rows.items[i]), WIDEST_METHOD);
        width = length > width ? length : width;
    }
    text_format(&line, "%-*s  MOSTLY", width, title);
    if (has_application)
        table_print_titles(view, columns, text_string(&line));
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &tally.rows.items[i];
        text_truncate(&line, 0);
        text_format(&line, "%-*s  %s", width, application_name(row),
                    row->detail == row->key.name ? "itself" : view_text(view, row->detail));
        table_print_row(view, columns, row, text_string(&line));
    }
    text_free(&line);
    tally_free(&tally);
}

/* Returns a view without the idle threads, unless there is nothing else to show. */
static struct view set_idle_apart(const struct view *view)
{
    struct view busy = *view;
    if (!subject_has_idle(&view->subject))
        return busy;
    busy.subject.skips_idle = true;
    view_measure(&busy);
    const char *unit = shown_type(view->subject.sides[SIDE_PROFILE])->unit;
    double total = subject_total(&view->subject, SIDE_PROFILE);
    double rest = subject_total(&busy.subject, SIDE_PROFILE);
    if (busy.whole <= 0) {
        print_line(view->stream, "Idle threads: all of it");
        return *view;
    }
    if (rest < total)
        print_line(view->stream, "Idle threads: %s (%.1f%%); the methods are those of the other %s",
                   amount_of(total - rest, unit).text, PERCENT * (total - rest) / total,
                   amount_of(rest, unit).text);
    return busy;
}

void summary_print_methods(const struct view *view)
{
    const struct view busy = set_idle_apart(view);
    if (application_explains(view->subject.sides[SIDE_PROFILE]->type))
        print_application(&busy);
    struct tally methods = table_of_methods(&busy.subject);
    table_print(&busy, (struct columns){"SELF", "TOTAL"}, &methods, "METHOD");
}

void summary_print_processes(const struct view *view)
{
    const struct label_key processes = {"process_name", "pid"};
    if (key_is_used(view->subject.sides[SIDE_PROFILE], (struct label_key){processes.id, NULL}))
        groups_print_label(view, processes);
}

static struct sums add_up_by_root(const struct profile *profile)
{
    struct sums sums = {0};
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        double value = stack.values[profile->type->value_count - 1];
        const char *root =
            catalog_describe(profile->catalog, stack.locations[stack.depth - 1]).name;
        sums.total += value;
        if (strncmp(root, INCOMPLETE_PREFIX, strlen(INCOMPLETE_PREFIX)) == 0)
            sums.incomplete += value;
        if (strncmp(root, UNSAMPLED_PREFIX, strlen(UNSAMPLED_PREFIX)) == 0)
            sums.unsampled += value;
        for (enum unsampled_cause cause = 0; cause <= UNSAMPLED_END; cause++)
            sums.unobservable += strcmp(root, unsampled_frame(cause)) == 0 ? value : 0;
    }
    return sums;
}

static void print_comments(FILE *stream, const struct text *comments)
{
    for (size_t at = 0; at < comments->length; at += strlen(comments->bytes + at) + 1)
        print_line(stream, "%s", comments->bytes + at);
}

void summary_print_closing(FILE *stream, const struct profile *profile, const struct text *comments,
                           bool is_from_agent)
{
    const struct sums sums = add_up_by_root(profile);
    double observable = sums.total - sums.unobservable;
    double complete = sums.total - sums.incomplete - sums.unsampled;
    struct text about_time = {0};
    comments_add_pauses(&about_time, profile);
    comments_add_resolution(&about_time, profile);
    print_comments(stream, &about_time);
    text_free(&about_time);
    print_comments(stream, comments);
    if (sums.unsampled > 0)
        print_line(stream, "Unsampled time: %.1f%%", PERCENT * sums.unsampled / sums.total);
    /* The share is rounded down, so that 100% means that every stack is complete. */
    if (observable >= 1 && (is_from_agent || complete < sums.total))
        print_line(stream, "Complete stacks: %.1f%%",
                   sums.incomplete == 0 && sums.unsampled == sums.unobservable
                       ? PERCENT
                       : (double)(int)(complete / observable * PERCENT * TENTHS) / TENTHS);
}

void summary_print(FILE *stream, const struct profile *profile, const struct text *comments,
                   unsigned most_rows, bool is_from_agent)
{
    uint32_t *shown = methods_shown_names(profile->catalog);
    struct view view = {
        .stream = stream, .subject = {.sides = {profile}, .shown = shown}, .most_rows = most_rows};
    if (!shown) {
        complain("out of memory");
        return;
    }
    view_measure(&view);
    summary_print_total(stream, shown_type(profile)->name, profile, view.whole,
                        (double)profile->duration_nanoseconds);
    if (view.whole > 0) {
        summary_print_methods(&view);
        summary_print_processes(&view);
    } else {
        print_line(stream, "The profile has no samples.");
    }
    summary_print_closing(stream, profile, comments, is_from_agent);
    free(shown);
}
