/* Prints the answer to report's query, as the tables that its options ask for. */
#pragma once

#include "cli/report/query.h"

/* Whether an option asks for a table. */
bool answer_is_wanted_as_text(const struct options *options);
/* `comments` are those of the files. Returns false, after saying why, if a method that the query
 * names could not be shown. */
bool answer_print(const struct options *options, const struct query *query,
                  const struct answer *answer, const struct text *comments);
