/* The tables that can be drawn from a profile. Each function returns unsorted rows, which the
 * caller frees. A method is a number in the catalog's strings, as methods_shown_names gives it. */
#pragma once

#include "profile/queries/keys.h"
#include "profile/queries/tally.h"

struct subject {
    /* The base is NULL unless two profiles are compared. They then share one catalog. */
    const struct profile *sides[SIDES];
    const uint32_t *shown; /* from methods_shown_names */
    bool skips_idle;       /* leave out the samples of idle threads */
};

/* Whether the subject is wall time, in which a thread can be idle. */
bool subject_has_idle(const struct subject *subject);
/* Returns the sum of one side's samples. */
double subject_total(const struct subject *subject, enum side side);

struct tally table_of_methods(const struct subject *subject);
/* Gives each sample to the application's nearest method, or to the name 0 if it has none. The
 * detail is the type that was allocated or thrown, or else what the method called. */
struct tally table_of_application(const struct subject *subject);

/* In these two, a recursive method is not its own caller. */
struct tally table_of_callers(const struct subject *subject, uint32_t method);
struct tally table_of_callees(const struct subject *subject, uint32_t method);
/* A row's name is a source file, and its number is a line, or 0 if that is not known. */
struct tally table_of_lines(const struct subject *subject, uint32_t method);

/* In these two, the detail is the hottest method, and self leaves out idle threads. */

/* A row's name is the label's value, and its number is the string of the id, if the key has one. */
struct tally table_of_label(const struct subject *subject, struct label_key key);
/* A row's number counts steps of so many nanoseconds from the profile's start. Any base is left
 * out. */
struct tally table_of_times(const struct subject *subject, int64_t step);
