/* Implements jitunwind_rule_at: the rule for code that is not registered, and may be for another
 * architecture. */
#pragma once

#include <jitunwind.h>

int query_rule_at(const struct jitunwind_rule_query *query, struct jitunwind_rule *rule);
