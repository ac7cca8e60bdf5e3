/* Prints amounts and the rows of a tally as aligned text. When two profiles are compared, each
 * amount is a change, and each percentage is of the base's total, as in pprof. */
#pragma once

#include "profile/queries/tables.h"

#include <stdio.h>

enum { LONGEST_AMOUNT = 32 };

struct amount {
    char text[LONGEST_AMOUNT];
};

/* Returns a value in the most fitting multiple of its unit, such as "1.50 MiB". */
struct amount amount_of(double value, const char *unit);

/* What to print tables of, and how. */
struct view {
    FILE *stream;
    struct subject subject;
    double whole; /* the amount that is 100% */
    enum measure order;
    size_t most_rows;
};

/* The titles of a table's columns of numbers. If `self` is NULL, it has only totals. */
struct columns {
    const char *self;
    const char *total;
};

/* Sets the view's `whole` from its subject. */
void view_measure(struct view *view);
bool view_compares(const struct view *view);
const char *view_text(const struct view *view, uint32_t string);
/* Returns an amount in the profile's unit, with its sign if it is a change. */
struct amount view_amount(const struct view *view, double value);
double view_percent(const struct view *view, double value);

/* These print the numbers or their titles, and then `rest`. A NULL row has blanks for numbers. */
void table_print_titles(const struct view *view, struct columns columns, const char *rest);
void table_print_row(const struct view *view, struct columns columns, const struct row *row,
                     const char *rest);
/* Sorts a tally, and returns its number of rows. If it ran out of memory, this says so and empties
 * it. */
size_t table_sort(struct tally *tally, enum measure order);
/* Prints the first rows with their names, and frees the tally. */
void table_print(const struct view *view, struct columns columns, struct tally *tally,
                 const char *title);
