#include "cli/report/groups.h"

#include "base/clock.h"
#include "cli/support/terminal.h"

#include <ctype.h>
#include <string.h>

enum { NAME_WIDTH = 20, WIDEST_NAME = 60, DECIMAL = 10 };

#define FINEST_STEP (100 * MILLISECOND)

static struct columns columns_of(const struct view *view)
{
    return subject_has_idle(&view->subject) ? (struct columns){"BUSY", "WITH IDLE"}
                                            : (struct columns){NULL, "SHARE"};
}

/* The last column is a method, so the others are padded. An id has a column only if it is not
 * NULL. */
static const char *cells(struct text *line, const char *id, int width, const char *name,
                         const char *method)
{
    text_truncate(line, 0);
    if (id)
        text_format(line, "%7s  ", id);
    text_format(line, "%-*s %s", width, name, method);
    return text_string(line);
}

static void print_label_titles(const struct view *view, struct label_key key, bool has_ids,
                               int width)
{
    struct text title = {0};
    struct text line = {0};
    bool is_process = key.id && strcmp(key.id, "pid") == 0;
    text_add(&title, !key.id ? key.name : is_process ? "process" : "thread");
    for (size_t i = 0; i < title.length; i++)
        title.bytes[i] = (char)toupper((unsigned char)title.bytes[i]);
    const char *id = !has_ids ? NULL : is_process ? "PID" : "TID";
    table_print_titles(view, columns_of(view),
                       cells(&line, id, width, text_string(&title), "HOTTEST METHOD"));
    text_free(&title);
    text_free(&line);
}

void groups_print_label(const struct view *view, struct label_key key)
{
    struct tally tally = table_of_label(&view->subject, key);
    struct text line = {0};
    size_t count = table_sort(&tally, MEASURE_SELF);
    size_t shown = count < view->most_rows ? count : view->most_rows;
    bool has_ids = key.id && !view_compares(view);
    int width = NAME_WIDTH;
    for (size_t i = 0; i < shown; i++) {
        int length = (int)strnlen(tally.rows.items[i].name, WIDEST_NAME);
        width = length > width ? length : width;
    }
    print_label_titles(view, key, has_ids, width);
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &tally.rows.items[i];
        table_print_row(view, columns_of(view), row,
                        cells(&line, has_ids ? view_text(view, row->key.number) : NULL, width,
                              *row->name ? row->name : "(none)", view_text(view, row->detail)));
    }
    if (count > shown)
        print_line(view->stream, "%11s and %zu more", "", count - shown);
    text_free(&line);
    tally_free(&tally);
}

/* Returns the shortest step of 1, 2 or 5 times a power of ten that needs no more rows than
 * allowed. */
static int64_t choose_step(int64_t duration, size_t most_rows)
{
    static const int64_t factors[] = {1, 2, 5};
    int64_t power = FINEST_STEP;
    for (; power < INT64_MAX / DECIMAL; power *= DECIMAL) {
        for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
            if ((size_t)((duration - 1) / (power * factors[i])) < most_rows)
                return power * factors[i];
        }
    }
    return power;
}

void groups_print_times(const struct view *view, int64_t offset)
{
    int64_t duration = view->subject.sides[SIDE_PROFILE]->duration_nanoseconds;
    int64_t step = choose_step(duration, view->most_rows);
    struct tally tally = table_of_times(&view->subject, step);
    struct text line = {0};
    size_t next = 0;
    table_sort(&tally, MEASURE_TOTAL);
    tally_sort_by_key(&tally);
    table_print_titles(view, columns_of(view), "     FROM        TO  HOTTEST METHOD");
    /* A step without samples gets a row too, since a stall may show as just that. */
    for (int64_t number = 0; number <= (duration - 1) / step; number++) {
        const struct row empty = {0};
        bool has_row = next < tally.rows.count && tally.rows.items[next].key.number == number;
        const struct row *row = has_row ? &tally.rows.items[next++] : &empty;
        int64_t start = number * step;
        int64_t end = duration - start > step ? start + step : duration;
        text_truncate(&line, 0);
        text_format(&line, "%9.2f %9.2f  %s", (double)(offset + start) / (double)SECOND,
                    (double)(offset + end) / (double)SECOND, view_text(view, row->detail));
        table_print_row(view, columns_of(view), row, text_string(&line));
    }
    text_free(&line);
    tally_free(&tally);
}
