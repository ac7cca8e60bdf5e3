/* Fuzzes the translation of --focus patterns. The C library's compiler is left out, since a short
 * pattern can keep it busy for minutes. */
#include "fuzz.h"

#include "profile/queries/pattern.h"

#include <string.h>

static struct text translated;

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker names it
int __wrap_regcomp(regex_t *regex, const char *pattern, int flags);

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): as above
int __wrap_regcomp(regex_t *regex, const char *pattern, int flags)
{
    (void)regex;
    (void)flags;
    text_add(&translated, pattern);
    return 0;
}

/* A pattern is either refused with a reason or translated, and a plain one stays as it is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *pattern = strndup((const char *)data, size);
    struct text error = {0};
    regex_t regex;
    require(pattern_compile(&regex, pattern, &error) == (error.length == 0));
    require(strpbrk(pattern, "\\[?") || strcmp(text_string(&translated), pattern) == 0);
    text_free(&translated);
    text_free(&error);
    free(pattern);
    return 0;
}
