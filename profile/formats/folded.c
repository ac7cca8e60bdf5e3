/* Writes folded stacks, the input format of Brendan Gregg's flamegraph.pl. */
#include "profile/formats/formats.h"

#include "profile/model/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void format_add_folded_name(struct text *file, const char *name)
{
    size_t start = file->length;
    text_add(file, name);
    for (char *at = file->bytes + start; !file->failed && (at = strpbrk(at, ";\n\r"));)
        *at = '_';
}

/* Merges the stacks that differ only in addresses or labels. Each key in `lines` is a list of name
 * numbers, from the root. Values may be fractions, so they are summed here and rounded only when a
 * line is written. */
static bool merge(const struct profile *profile, struct intern_table *lines, double *values)
{
    struct VECTOR(uint32_t) names = {0};
    int32_t number = 0;
    for (uint32_t i = 0; i < profile->stacks.count && number != INTERN_FAILED; i++) {
        const struct stack stack = profile_stack(profile, i);
        names.count = 0;
        for (size_t depth = stack.depth; depth-- > 0;)
            vector_add(&names, catalog_location_name(profile->catalog, stack.locations[depth]));
        number = names.failed || !names.items
                     ? INTERN_FAILED
                     : intern(lines, names.items, names.count * sizeof *names.items);
        if (number != INTERN_FAILED)
            values[number] += stack.values[profile->type->folded_value];
    }
    vector_free(&names);
    return number != INTERN_FAILED;
}

void format_folded(const struct profile *profile, struct text *file)
{
    struct intern_table lines = {0};
    double *values = calloc(profile->stacks.count + 1, sizeof *values);
    file->failed |= !values || !merge(profile, &lines, values);
    for (uint32_t i = 0; values && i < lines.count; i++) {
        const uint32_t *names = lines.entries[i].key;
        if (values[i] > 0 && rounded(values[i]) == 0)
            continue;
        for (size_t depth = 0; depth < lines.entries[i].size / sizeof *names; depth++) {
            if (depth > 0)
                text_add(file, ";");
            format_add_folded_name(file, catalog_text(profile->catalog, names[depth]));
        }
        text_format(file, " %" PRId64 "\n", rounded(values[i]));
    }
    intern_free(&lines);
    free(values);
    /* The format has no comments, so each limit that was reached is written as a stack with no
     * samples. */
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (limits_describe(limit, file))
            text_add(file, " 0\n");
    }
}
