/* Decides between a frame's CFI and its code, when the two may disagree. The evidence ranks in this
 * order:
 *
 * 1. The unwind data is believed by default.
 * 2. Only a proof from the code overrules the data. A guess never does.
 * 3. Data that cannot be true counts as no data, and a proof from the code is used.
 * 4. Failing that, a guess is used. It is marked, and the step checks it.
 *
 * A compiler's data is right at call sites, since exceptions depend on it. But assembly can be
 * wrong anywhere, and older compilers describe only a function's body. So an interrupted frame is
 * always checked in full, and a caller only if a cheap confirmation fails. */
#pragma once

#include "analysis/analysis.h"

/* The cheap confirmation. Returns whether the rule needs ranking_check. For both functions, the
 * subject's range is that of the FDE. */
bool ranking_needs_check(const struct subject *subject, const struct jitunwind_rule *data);

/* The full check. is_entered says that the range is entered at its start, with no frame. Returns
 * true if it has replaced the rule. If the code has already abandoned its caller, as longjmp does,
 * the rule is left with no source. */
bool ranking_check(const struct subject *subject, bool is_entered, struct jitunwind_rule *rule);
