/* What a profile says about itself, in pprof's comments and in the command's summary. */
#pragma once

#include "profile/model/profile.h"

/* Each adds sentences, and terminates every one. */

/* How often each limit has been reached in this process. */
void comments_add_limits(struct text *comments);
/* How the total compares with the CPU clock, and how many stacks rest on a guess. */
void comments_add_facts(struct text *comments, const struct profile *profile);
