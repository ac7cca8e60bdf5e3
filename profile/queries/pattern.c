#include "profile/queries/pattern.h"

#include <ctype.h>
#include <string.h>

#define IGNORE_CASE "(?i)"

enum { LONGEST_ERROR = 128, SHORTEST_MARKER = 4 };

struct translation {
    const char *rest;
    struct text posix;
    char unknown_escape; /* the letter after a backslash, or 0 */
};

static bool skip(struct translation *translation, const char *start)
{
    bool is_there = strncmp(translation->rest, start, strlen(start)) == 0;
    translation->rest += is_there ? strlen(start) : 0;
    return is_there;
}

/* Returns what an escape such as \d stands for between brackets, or NULL. */
static const char *class_of(int letter)
{
    if (letter == 'd')
        return "0-9";
    return letter == 'w' ? "[:alnum:]_" : letter == 's' ? "[:space:]" : NULL;
}

/* POSIX has no escapes between brackets. It takes "]" as a member only if that comes first, "^" if
 * that does not, and "-" if that comes last. */
static void add_brackets(struct translation *translation)
{
    struct text members = {0};
    bool is_negated = skip(translation, "^");
    bool has_bracket = skip(translation, "]");
    bool has_caret = false;
    bool has_dash = false;
    const char *at = translation->rest;
    for (size_t length; *at && *at != ']'; at += length) {
        const char *class_end = strncmp(at, "[:", 2) == 0 ? strstr(at, ":]") : NULL;
        int escaped = *at == '\\' ? (unsigned char)at[1] : 0;
        length = class_end ? (size_t)(class_end - at) + 2 : escaped ? 2 : 1;
        has_bracket |= escaped == ']';
        has_caret |= escaped == '^';
        has_dash |= escaped == '-';
        if (!escaped)
            text_add_bytes(&members, at, length);
        else if (class_of(escaped))
            text_add(&members, class_of(escaped));
        else if (isalnum(escaped))
            translation->unknown_escape = at[1];
        else if (!strchr("]^-", escaped))
            text_add_bytes(&members, at + 1, 1);
    }
    text_format(&translation->posix, "[%s%s%s%s%s%.1s", is_negated ? "^" : "",
                has_bracket ? "]" : "", text_string(&members), has_caret ? "^" : "",
                has_dash ? "-" : "", at);
    translation->posix.failed |= members.failed;
    translation->rest = at + (*at != '\0');
    text_free(&members);
}

/* The C libraries read "\<" and "\>" as the ends of a word, and an unknown escape as its letter. */
static void add_escape(struct translation *translation)
{
    int escaped = (unsigned char)*translation->rest;
    const char *class = class_of(tolower(escaped));
    if (class)
        text_format(&translation->posix, "[%s%s]", isupper(escaped) ? "^" : "", class);
    else if (isalpha(escaped) && tolower(escaped) != 'b')
        translation->unknown_escape = (char)escaped;
    else
        text_format(&translation->posix, "%s%.1s", escaped && strchr("<>`'", escaped) ? "" : "\\",
                    translation->rest);
    translation->rest += escaped != 0;
}

/* Whether a whole alternative is a name such as "[jit compiler]". As a set of letters, that would
 * match nearly every frame. */
static bool is_at_marker(const char *pattern, const char *at)
{
    const char *end = *at == '[' ? strchr(at, ']') : NULL;
    return end && (at == pattern || strchr("|(^:", at[-1])) && strchr("|)$", end[1]) &&
           strspn(at + 1, "abcdefghijklmnopqrstuvwxyz ") >= SHORTEST_MARKER;
}

static void translate(struct translation *translation)
{
    for (const char *pattern = translation->rest; *translation->rest;) {
        char first = *translation->rest;
        if (is_at_marker(pattern, translation->rest) && skip(translation, "[")) {
            text_add(&translation->posix, "\\[");
        } else if (skip(translation, "[")) {
            add_brackets(translation);
        } else if (skip(translation, "\\")) {
            add_escape(translation);
        } else if (skip(translation, "(?:")) {
            text_add(&translation->posix, "(");
        } else {
            text_add_bytes(&translation->posix, translation->rest++, 1);
            if (strchr("*+?}", first))
                skip(translation, "?"); /* a lazy repeat matches the same names as a greedy one */
        }
    }
}

bool pattern_compile(regex_t *regex, const char *pattern, struct text *error)
{
    struct translation translation = {.rest = pattern};
    int flags = REG_EXTENDED | REG_NOSUB | (skip(&translation, IGNORE_CASE) ? REG_ICASE : 0);
    int code = REG_ESPACE;
    translate(&translation);
    if (translation.unknown_escape) {
        text_format(error, "\\%c is not supported there", translation.unknown_escape);
    } else if (!translation.posix.failed) {
        char reason[LONGEST_ERROR];
        code = regcomp(regex, text_string(&translation.posix), flags);
        if (code != 0 && regerror(code, regex, reason, sizeof reason))
            text_add(error, reason);
    }
    text_free(&translation.posix);
    return code == 0;
}
