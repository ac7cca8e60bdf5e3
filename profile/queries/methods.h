/* Finds the frames that a user means by a method's name or by a regular expression. A method has
 * two names, the compiler's and the one in its source, and either may be typed. */
#pragma once

#include "base/text.h"
#include "profile/model/catalog.h"

/* Each function here returns an array that the caller frees, or NULL if memory ran out. */

/* Returns the name to show for each location, as a number in the catalog's strings. The array is
 * indexed by a location's id. */
uint32_t *methods_shown_names(struct catalog *catalog);

enum closeness { NOT_CLOSE, PART_IN_ANY_CASE, PART_OF_NAME, END_OF_NAME, WHOLE_NAME };

/* Returns how well each method fits what was typed, as an enum closeness. The array is indexed by
 * the numbers in `shown`. */
uint8_t *methods_closeness(const struct catalog *catalog, const uint32_t *shown, const char *typed);

/* Returns whether each location matches a POSIX extended regular expression, indexed by its id. As
 * in pprof, a location also matches by its source file and by its library's path. If the pattern is
 * not valid, the result is NULL and `error` says why. */
bool *methods_matching(const struct catalog *catalog, const uint32_t *shown, const char *pattern,
                       struct text *error);
