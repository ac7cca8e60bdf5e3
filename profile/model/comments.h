/* Sentences about a profile's quality, for pprof's comments and the command's summary. Each
 * function appends its sentences with a zero byte after each. */
#pragma once

#include "profile/model/profile.h"

/* Says how often each limit has been reached in this process. */
void comments_add_limits(struct text *comments);
/* Says how the total compares with the kernel's CPU clock, and how many stacks rest on a guess. */
void comments_add_facts(struct text *comments, const struct profile *profile);
/* Sums up the garbage collector's pauses, if there were any. A file keeps the pauses themselves,
 * and not this sentence. */
void comments_add_pauses(struct text *comments, const struct profile *profile);

/* Says so if the samples' times have lost resolution. A reader drops the comment that starts with
 * these words, since merging can lose more. */
#define RESOLUTION_COMMENT "limit: there were too many samples to keep each one's time"
void comments_add_resolution(struct text *comments, const struct profile *profile);
