/* Which evidence a frame's rule comes from, when there is CFI. In order of rank:
 *
 *   1. The unwind data stands.
 *   2. Only a proof from the code overrules it. A guess never does.
 *   3. Data that cannot be true counts as no data. Then a proof from the code serves,
 *   4. or else a guess, which is marked and is checked by the step.
 *
 * Compilers' data is right at call sites, since exceptions depend on it, but assembly can be wrong
 * anywhere and older compilers describe only a function's body. So an interrupted frame is always
 * checked in full, and a caller only if a cheap confirmation leaves doubt. */
#pragma once

#include "analysis/analysis.h"

/* The subject is the FDE's range. The first call is the cheap confirmation. */
bool ranking_needs_check(const struct subject *subject, const struct jitunwind_rule *data);

/* The full check. is_entered says that the range is entered at its start, with
 * no frame. Returns true if it has replaced the rule. It leaves the rule with no source if
 * the code has given up its caller. */
bool ranking_check(const struct subject *subject, bool is_entered, struct jitunwind_rule *rule);
