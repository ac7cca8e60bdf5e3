#include "profile/model/comments.h"

#include "base/clock.h"
#include "profile/model/limits.h"

#include <inttypes.h>

void comments_add_limits(struct text *comments)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limits_describe(limit, comments))
            text_add_bytes(comments, "", 1);
    }
}

/* This formats integers, since %f would follow the application's locale. */
static void add_seconds(struct text *text, int64_t nanoseconds)
{
    text_format(text, "%" PRId64 ".%03" PRId64 " s", nanoseconds / SECOND,
                nanoseconds % SECOND / MILLISECOND);
}

void comments_add_facts(struct text *comments, const struct profile *profile)
{
    const struct profile_facts *facts = &profile->facts;
    if (facts->cpu_used > 0) {
        text_add(comments, "CPU time: ");
        add_seconds(comments, rounded(profile_total(profile)));
        text_add(comments, " in the profile, ");
        add_seconds(comments, facts->cpu_used);
        text_format(comments, " by the kernel's count%c", '\0');
    }
    if (facts->walks > 0)
        text_format(comments, "Stacks that rest on a guess: %" PRIu64 " of %" PRIu64 "%c",
                    facts->guesses, facts->walks, '\0');
}

void comments_add_resolution(struct text *comments, const struct profile *profile)
{
    if (profile->timeline.resolution == 0)
        return;
    text_add(comments, RESOLUTION_COMMENT ": totals are exact, and most times are good to ");
    add_seconds(comments, profile->timeline.resolution);
    text_add_bytes(comments, "", 1);
}

static void add_milliseconds(struct text *text, int64_t nanoseconds)
{
    const int64_t hundredth = MILLISECOND / 100;
    text_format(text, "%" PRId64 ".%02" PRId64 " ms", nanoseconds / MILLISECOND,
                nanoseconds % MILLISECOND / hundredth);
}

void comments_add_pauses(struct text *comments, const struct profile *profile)
{
    const struct pause_totals totals = pauses_total(profile->pauses);
    if (totals.count == 0)
        return;
    text_format(comments, "GC pauses: %" PRIu64 ", ", totals.count);
    add_milliseconds(comments, totals.nanoseconds);
    text_add(comments, " in all, the longest ");
    add_milliseconds(comments, totals.longest);
    text_add_bytes(comments, "", 1);
}
