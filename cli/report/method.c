#include "cli/report/method.h"

#include "cli/report/source.h"
#include "cli/support/terminal.h"
#include "profile/queries/methods.h"

enum { MOST_METHODS = 5, LINES_AROUND = 2 };

static const struct columns both_columns = {"SELF", "TOTAL"};

bool method_print_callers(const struct view *view, uint32_t method)
{
    const struct columns columns = {NULL, "TOTAL"};
    struct tally callers = table_of_callers(&view->subject, method);
    struct tally callees = table_of_callees(&view->subject, method);
    table_print(view, columns, &callers, "CALLED BY");
    table_print(view, columns, &callees, "CALLS");
    return true;
}

/* Prints a row with the lines around it, except those that are printed already. `next` is the
 * following row, or NULL. Returns the number of the last line printed. */
static uint32_t print_line_of_source(const struct view *view, const struct source *source,
                                     const struct row *row, const struct row *next,
                                     uint32_t printed)
{
    uint32_t number = row->key.number;
    uint64_t last = (uint64_t)number + LINES_AROUND;
    uint64_t first = number > LINES_AROUND ? number - LINES_AROUND : 1;
    struct text line = {0};
    if (next && next->key.name == row->key.name && next->key.number <= last)
        last = next->key.number - 1;
    if (printed && first > (uint64_t)printed + 1 && source->lines.count > 0)
        table_print_row(view, both_columns, NULL, "  ...");
    for (uint64_t at = first > printed ? first : (uint64_t)printed + 1; at <= last; at++) {
        if (at != number && at > source->lines.count)
            continue;
        text_truncate(&line, 0);
        text_format(&line, "%5u  ", (unsigned)at);
        source_add_line(&line, source, at);
        table_print_row(view, both_columns, at == number ? row : NULL, text_string(&line));
        printed = (uint32_t)at;
    }
    text_free(&line);
    return printed;
}

/* Prints the first rows that share a file, and returns how many those are. */
static size_t print_file(const struct view *view, const struct row *rows, size_t count)
{
    struct source source;
    struct text title = {0};
    uint32_t printed = 0;
    size_t i = 0;
    source_read(&source, rows->name, view->subject.sides[SIDE_PROFILE]->start_nanoseconds);
    text_format(&title, " LINE  %s%s", text_string(&source.path), source.remark);
    table_print_titles(view, both_columns, text_string(&title));
    for (; i < count && rows[i].key.name == rows->key.name; i++) {
        if (rows[i].key.number == 0)
            table_print_row(view, both_columns, &rows[i], "    ?  (the line is not known)");
        else
            printed = print_line_of_source(view, &source, &rows[i],
                                           i + 1 < count ? &rows[i + 1] : NULL, printed);
    }
    text_free(&title);
    source_free(&source);
    return i;
}

bool method_print_lines(const struct view *view, uint32_t method)
{
    struct tally tally = table_of_lines(&view->subject, method);
    size_t count = table_sort(&tally, MEASURE_TOTAL);
    bool has_lines = count > 1 || (count == 1 && tally.rows.items[0].key.number > 0);
    if (count > view->most_rows)
        tally.rows.count = view->most_rows;
    tally_sort_by_key(&tally);
    for (size_t i = 0; has_lines && i < tally.rows.count;)
        i += print_file(view, tally.rows.items + i, tally.rows.count - i);
    if (count > view->most_rows)
        print_line(view->stream, "%11s and %zu cooler lines; -n shows more", "",
                   count - view->most_rows);
    tally_free(&tally);
    return has_lines || complain("the profile has no lines for %s; a .NET method has them if its "
                                 "PDB file was beside its assembly, or embedded in it",
                                 view_text(view, method));
}

bool method_print_each(const struct view *view, const char *typed, method_printer *print)
{
    const struct catalog *catalog = view->subject.sides[SIDE_PROFILE]->catalog;
    uint8_t *closeness = methods_closeness(catalog, view->subject.shown, typed);
    struct tally methods = table_of_methods(&view->subject);
    size_t count = table_sort(&methods, MEASURE_TOTAL);
    uint8_t best = NOT_CLOSE;
    size_t matches = 0;
    bool has_printed = false;
    if (!closeness) {
        tally_free(&methods);
        return complain("out of memory");
    }
    for (size_t i = 0; i < count; i++) {
        if (closeness[methods.rows.items[i].key.name] > best)
            best = closeness[methods.rows.items[i].key.name];
    }
    for (size_t i = 0; best != NOT_CLOSE && i < count; i++) {
        const struct row *row = &methods.rows.items[i];
        if (closeness[row->key.name] != best || ++matches > MOST_METHODS)
            continue;
        print_line(view->stream, "%s", "");
        table_print_titles(view, both_columns, "METHOD");
        table_print_row(view, both_columns, row, row->name);
        has_printed |= print(view, row->key.name);
    }
    if (matches > MOST_METHODS)
        print_line(view->stream, "\"%s\" also fits %zu cooler methods.", typed,
                   matches - MOST_METHODS);
    if (matches == 0)
        complain("no method in these samples has \"%s\" in its name", typed);
    free(closeness);
    tally_free(&methods);
    return has_printed;
}
