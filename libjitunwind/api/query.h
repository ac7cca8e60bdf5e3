/* Rules for code that is not registered, and need not be this machine's. */
#pragma once

#include <jitunwind.h>

int query_rule_at(const struct jitunwind_rule_query *query, struct jitunwind_rule *rule);
