#include "profile/queries/compare.h"

#include "base/clock.h"

#include <string.h>

/* Two recordings with one --duration never have quite the same length. */
static const double equal_lengths_within = 0.02;

bool compare_is_snapshot(const struct profile_type *type)
{
    return strncmp(type->values[type->value_count - 1].name, "inuse_", strlen("inuse_")) == 0;
}

static double unscaled(struct text *sentence, const char *reason)
{
    text_format(sentence, "The base is not scaled%s.", reason);
    return 1;
}

double compare_scale(const struct profile_type *type, enum normalization how, struct extent profile,
                     struct extent base, struct text *sentence)
{
    if (how == NORMALIZE_NONE)
        return unscaled(sentence, "");
    if (how == NORMALIZE_TOTAL) {
        if (profile.total <= 0 || base.total <= 0)
            return unscaled(sentence, ", since one of the two is empty");
        text_format(sentence, "The base is scaled by %.3g, to the same total.",
                    profile.total / base.total);
        return profile.total / base.total;
    }
    if (compare_is_snapshot(type))
        return unscaled(sentence, ", since live memory does not depend on a profile's length");
    if (profile.length <= 0 || base.length <= 0)
        return unscaled(sentence,
                        ", since a file states no length; --normalize total compares shares");
    double scale = profile.length / base.length;
    if (__builtin_fabs(scale - 1) <= equal_lengths_within)
        return unscaled(sentence, ", since the two are equally long");
    text_format(sentence,
                "The base is scaled by %.3g, from %.2f s to %.2f s. For two runs of one fixed job, "
                "use --normalize none.",
                scale, base.length / (double)SECOND, profile.length / (double)SECOND);
    return scale;
}
