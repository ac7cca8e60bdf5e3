#include "profile/queries/methods.h"

#include "profile/symbols/source_names.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define IGNORE_CASE "(?i)"
#define PLAIN_GROUP "(?:"

enum { LONGEST_ERROR = 128 };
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
    if (!strpbrk(pattern, "[(+$|*") || strcmp(pattern, ".*") == 0)
        return false;
    for (uint32_t id = 1; id <= catalog->locations.count; id++) {
        if (strstr(catalog_text(catalog, shown[id]), pattern) ||
            strstr(catalog_describe(catalog, id).name, pattern))
            return true;
    }
    return false;
}

/* Rewrites the commonest forms of Go's and .NET's syntax that POSIX lacks. The C libraries read
 * "\<" and "\>" as the ends of a word, where those two read a character. */
static void add_as_posix(struct text *posix, const char *pattern)
{
    while (*pattern) {
        size_t length = pattern[0] == '\\' && pattern[1] ? 2 : 1;
        if (strncmp(pattern, PLAIN_GROUP, strlen(PLAIN_GROUP)) == 0) {
            text_add(posix, "(");
            length = strlen(PLAIN_GROUP);
        } else if (length == 2 && pattern[1] == 'd') {
            text_add(posix, "[0-9]");
        } else if (length == 2 && strchr("<>`", pattern[1])) {
            text_add_bytes(posix, pattern + 1, 1);
        } else {
            text_add_bytes(posix, pattern, length);
        }
        pattern += length;
    }
}

static bool compile(regex_t *regex, const char *pattern, struct text *error)
{
    bool ignores_case = strncmp(pattern, IGNORE_CASE, strlen(IGNORE_CASE)) == 0;
    struct text posix = {0};
    add_as_posix(&posix, pattern + (ignores_case ? strlen(IGNORE_CASE) : 0));
    int flags = REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0);
    int code = posix.failed ? REG_ESPACE : regcomp(regex, text_string(&posix), flags);
    text_free(&posix);
    if (code != 0) {
        char reason[LONGEST_ERROR];
        regerror(code, regex, reason, sizeof reason);
        text_add(error, reason);
    }
    return code == 0;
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
    if (!matcher.literal && !compile(&matcher.regex, pattern, error))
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
