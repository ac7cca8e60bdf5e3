#include "cli/report/table.h"

#include "cli/support/terminal.h"
#include "profile/formats/pprof_reader.h"

enum { PERCENT = 100, AMOUNT_WIDTH = 11, PERCENT_WIDTH = 6 };

/* A smaller change than this is the rounding error of scaling a base. */
static const double negligible_change = 1e-9;
/* A count that has a fraction shows it only below this size. */
static const double largest_with_fraction = 100;

struct scale {
    const char *unit;
    double size;
    const char *symbol;
};

static struct amount signed_amount(const char *sign, double value, const char *unit)
{
    static const struct scale scales[] = {
        {"nanoseconds", 1e9, "s"}, {"nanoseconds", 1e6, "ms"}, {"nanoseconds", 1e3, "us"},
        {"nanoseconds", 1, "ns"},  {"bytes", 0x1p30, "GiB"},   {"bytes", 0x1p20, "MiB"},
        {"bytes", 0x1p10, "KiB"},  {"bytes", 1, "B"},
    };
    struct amount result;
    for (const struct scale *scale = scales; scale < scales + sizeof scales / sizeof *scales;
         scale++) {
        if (strcmp(unit, scale->unit) == 0 && value >= scale->size) {
            (void)snprintf(result.text, sizeof result.text, "%s%.*f %s", sign,
                           scale->size > 1 ? 2 : 0, value / scale->size, scale->symbol);
            return result;
        }
    }
    bool has_fraction = value < largest_with_fraction && rounded(value * PERCENT) % PERCENT != 0;
    (void)snprintf(result.text, sizeof result.text, "%s%.*f", sign, has_fraction ? 2 : 0, value);
    return result;
}

struct amount amount_of(double value, const char *unit)
{
    return signed_amount("", value, unit);
}

bool view_compares(const struct view *view)
{
    return view->subject.sides[SIDE_BASE] != NULL;
}

void view_measure(struct view *view)
{
    view->whole = subject_total(&view->subject, SIDE_BASE);
    if (view->whole <= 0)
        view->whole = subject_total(&view->subject, SIDE_PROFILE);
}

const char *view_text(const struct view *view, uint32_t string)
{
    return catalog_text(view->subject.sides[SIDE_PROFILE]->catalog, string);
}

static const char *unit_of(const struct view *view)
{
    return shown_type(view->subject.sides[SIDE_PROFILE])->unit;
}

static double unless_negligible(const struct view *view, double value)
{
    return view_compares(view) && __builtin_fabs(value) <= negligible_change * view->whole ? 0
                                                                                           : value;
}

struct amount view_amount(const struct view *view, double value)
{
    value = unless_negligible(view, value);
    const char *sign = value < 0 ? "-" : value > 0 && view_compares(view) ? "+" : "";
    return signed_amount(sign, __builtin_fabs(value), unit_of(view));
}

double view_percent(const struct view *view, double value)
{
    return view->whole > 0 ? PERCENT * unless_negligible(view, value) / view->whole : 0;
}

/* A percentage of a change is wider by its sign. */
static void add_cell(struct text *line, const struct view *view, const char *amount,
                     const char *percent)
{
    text_format(line, "%*s %*s  ", AMOUNT_WIDTH, amount, PERCENT_WIDTH + view_compares(view),
                percent);
}

static void print_cells(const struct view *view, struct text *line, const char *base,
                        const char *now, const char *rest)
{
    if (view_compares(view))
        text_format(line, "%*s %*s  ", AMOUNT_WIDTH, base, AMOUNT_WIDTH, now);
    print_line(view->stream, "%s%s", text_string(line), rest);
    text_free(line);
}

void table_print_titles(const struct view *view, struct columns columns, const char *rest)
{
    struct text line = {0};
    const char *kind = view_compares(view) ? "CHANGE " : "";
    if (columns.self)
        add_cell(&line, view, columns.self, kind);
    add_cell(&line, view, columns.total, kind);
    print_cells(view, &line, "BASE", "NOW", rest);
}

static void add_measure(struct text *line, const struct view *view, const struct row *row,
                        enum measure measure)
{
    char percent[LONGEST_AMOUNT] = "";
    double value = row ? row_change(row, measure) : 0;
    if (row)
        (void)snprintf(percent, sizeof percent, view_compares(view) ? "%+.1f%%" : "%.1f%%",
                       view_percent(view, value));
    add_cell(line, view, row ? view_amount(view, value).text : "", percent);
}

void table_print_row(const struct view *view, struct columns columns, const struct row *row,
                     const char *rest)
{
    struct text line = {0};
    struct amount sides[SIDES] = {0};
    if (columns.self)
        add_measure(&line, view, row, MEASURE_SELF);
    add_measure(&line, view, row, MEASURE_TOTAL);
    for (enum side side = 0; row && side < SIDES; side++)
        sides[side] =
            amount_of(row->sums[columns.self ? view->order : MEASURE_TOTAL][side], unit_of(view));
    print_cells(view, &line, sides[SIDE_BASE].text, sides[SIDE_PROFILE].text, rest);
}

size_t table_sort(struct tally *tally, enum measure order)
{
    if (tally->rows.failed) {
        complain("out of memory, so a table is left out");
        tally->rows.count = 0;
    }
    tally_sort(tally, order);
    return tally->rows.count;
}

static bool is_unchanged(const struct view *view, const struct row *row)
{
    return unless_negligible(view, row_change(row, MEASURE_SELF)) == 0 &&
           unless_negligible(view, row_change(row, MEASURE_TOTAL)) == 0;
}

void table_print(const struct view *view, struct columns columns, struct tally *tally,
                 const char *title)
{
    size_t count = table_sort(tally, columns.self ? view->order : MEASURE_TOTAL);
    table_print_titles(view, columns, title);
    while (count > 0 && is_unchanged(view, &tally->rows.items[count - 1]))
        count--;
    for (size_t i = 0; i < count && i < view->most_rows; i++)
        table_print_row(view, columns, &tally->rows.items[i], tally->rows.items[i].name);
    if (count == 0)
        table_print_row(view, columns, NULL, view_compares(view) ? "(no change)" : "(none)");
    tally_free(tally);
}
