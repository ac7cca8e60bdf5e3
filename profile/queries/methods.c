#include "profile/queries/methods.h"

#include "profile/queries/pattern.h"
#include "profile/symbols/source_names.h"

#include <stdlib.h>
#include <string.h>

enum verdict { UNTRIED, MATCHES, DIFFERS };

struct matcher {
    const struct catalog *catalog;
    const char *literal; /* if this is NULL, `regex` is used */
    regex_t regex;
    uint8_t *verdicts; /* for each string of the catalog */
};

uint32_t *methods_shown_names(struct catalog *catalog)
{
    uint32_t *shown = calloc((size_t)catalog->locations.count + 1, sizeof *shown);
    struct text name = {0};
    for (uint32_t id = 1; shown && id <= catalog->locations.count; id++) {
        text_truncate(&name, 0);
        source_name_add(&name, catalog_describe(catalog, id).name);
        shown[id] = name.failed ? 0 : catalog_string(catalog, text_string(&name));
        if (!shown[id]) {
            free(shown);
            shown = NULL;
        }
    }
    text_free(&name);
    return shown;
}

/* Compares the end of a name's first `length` bytes. */
static enum closeness closeness_of_end(const char *name, size_t length, const char *typed)
{
    size_t size = strlen(typed);
    if (size > length || memcmp(name + length - size, typed, size) != 0)
        return NOT_CLOSE;
    if (size == length)
        return WHOLE_NAME;
    return strchr(".!:+/", name[length - size - 1]) ? END_OF_NAME : NOT_CLOSE;
}

/* An overload's name ends in its parameters, which need not be typed. */
static enum closeness closeness_of(const char *name, const char *typed)
{
    size_t length = strlen(name);
    enum closeness closeness = closeness_of_end(name, length, typed);
    if (!closeness && length > 0 && name[length - 1] == ')')
        closeness = closeness_of_end(name, strcspn(name, "("), typed);
    if (closeness)
        return closeness;
    if (strstr(name, typed))
        return PART_OF_NAME;
    return strcasestr(name, typed) ? PART_IN_ANY_CASE : NOT_CLOSE;
}

uint8_t *methods_closeness(const struct catalog *catalog, const uint32_t *shown, const char *typed)
{
    uint8_t *best = calloc((size_t)catalog->strings.count + 1, sizeof *best);
    for (uint32_t id = 1; best && id <= catalog->locations.count; id++) {
        const uint32_t names[] = {shown[id], catalog_location_name(catalog, id)};
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            enum closeness closeness = closeness_of(catalog_text(catalog, names[i]), typed);
            if (closeness > best[shown[id]])
                best[shown[id]] = (uint8_t)closeness;
        }
    }
    return best;
}

/* Names such as "[garbage collector]" and "Program.<Main>$" mean something else as patterns. So a
 * pattern with such characters is taken as text if a name contains it. */
static bool is_pasted_name(const struct catalog *catalog, const uint32_t *shown,
                           const char *pattern)
{
    if (!strpbrk(pattern, "[({+$|*") || strcmp(pattern, ".*") == 0)
        return false;
    for (uint32_t id = 1; id <= catalog->locations.count; id++) {
        if (strstr(catalog_text(catalog, shown[id]), pattern) ||
            strstr(catalog_describe(catalog, id).name, pattern))
            return true;
    }
    return false;
}

static bool string_matches(struct matcher *matcher, uint32_t string)
{
    if (string && matcher->verdicts[string] == UNTRIED) {
        const char *text = catalog_text(matcher->catalog, string);
        bool matches = matcher->literal ? strstr(text, matcher->literal) != NULL
                                        : regexec(&matcher->regex, text, 0, NULL, 0) == 0;
        matcher->verdicts[string] = matches ? MATCHES : DIFFERS;
    }
    return matcher->verdicts[string] == MATCHES;
}

static bool location_matches(struct matcher *matcher, uint32_t id, uint32_t shown)
{
    const struct catalog *catalog = matcher->catalog;
    const struct location *location = catalog->locations.entries[id - 1].key;
    const struct function *function = catalog->functions.entries[location->function - 1].key;
    const struct mapping *mapping =
        location->mapping ? catalog->mappings.entries[location->mapping - 1].key : NULL;
    return string_matches(matcher, shown) || string_matches(matcher, function->name) ||
           string_matches(matcher, function->file) ||
           (mapping && string_matches(matcher, mapping->file));
}

bool *methods_matching(const struct catalog *catalog, const uint32_t *shown, const char *pattern,
                       struct text *error)
{
    struct matcher matcher = {.catalog = catalog,
                              .literal = is_pasted_name(catalog, shown, pattern) ? pattern : NULL};
    if (!matcher.literal && !pattern_compile(&matcher.regex, pattern, error))
        return NULL;
    matcher.verdicts = calloc((size_t)catalog->strings.count + 1, sizeof *matcher.verdicts);
    bool *matches =
        matcher.verdicts ? calloc((size_t)catalog->locations.count + 1, sizeof *matches) : NULL;
    for (uint32_t id = 1; matches && id <= catalog->locations.count; id++)
        matches[id] = location_matches(&matcher, id, shown[id]);
    free(matcher.verdicts);
    if (!matcher.literal)
        regfree(&matcher.regex);
    return matches;
}
