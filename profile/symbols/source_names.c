/* The compiler's names have the form <SourceName>K__suffix, where the letter K gives the kind. The
 * source is GeneratedNameKind.cs and GeneratedNames.cs in dotnet/roslyn. */
#include "profile/symbols/source_names.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define CLOSURE "<>c"
#define RESUME ".MoveNext"

enum { STATE_MACHINE = 'd', LAMBDA = 'b', LOCAL_FUNCTION = 'g', TOP_LEVEL = '$' };
enum { DEEPEST_NESTING = 8, DECIMAL = 10 };

/* A generated name, <inner>suffix, and the type arguments that may follow it. */
struct generated {
    const char *inner;
    const char *suffix;
    const char *arguments;
    const char *end;
};

/* Returns what follows the '>' that closes the '<' at the start, or NULL if none does. */
static const char *after_brackets(const char *start)
{
    size_t depth = 0;
    for (const char *at = start; *at; at++) {
        depth += *at == '<';
        if (*at == '>' && --depth == 0)
            return at + 1;
    }
    return NULL;
}

static bool parse(const char *start, struct generated *name)
{
    name->inner = start + 1;
    name->suffix = *start == '<' ? after_brackets(start) : NULL;
    if (!name->suffix)
        return false;
    name->arguments = name->suffix + strcspn(name->suffix, "<>.(");
    name->end = *name->arguments == '<' ? after_brackets(name->arguments) : name->arguments;
    return name->end != NULL;
}

/* Returns the first member of a name that the compiler generated, or NULL. It does not look in type
 * arguments. */
static const char *find_generated(const char *name)
{
    const char *at = strchr(name, '<');
    while (at && (at == name || at[-1] != '.')) {
        at = after_brackets(at);
        at = at ? strchr(at, '<') : NULL;
    }
    return at;
}

/* A lambda's suffix ends with its number within its method, counted from 0. */
static void add_lambda(struct text *shown, const struct generated *name)
{
    const char *number = name->arguments;
    while (number > name->suffix && strchr(DIGITS, number[-1]))
        number--;
    text_format(shown, ".lambda#%lu", strtoul(number, NULL, DECIMAL) + 1);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_NESTING bounds it
static bool add_method(struct text *shown, const struct generated *name, int depth)
{
    struct generated outer;
    size_t length = (size_t)(name->suffix - 1 - name->inner);
    if (length == 0 || depth == DEEPEST_NESTING)
        return false;
    if (*name->inner != '<') {
        /* In a type's name, hyphens replace the dots of an explicit interface implementation. */
        for (size_t i = 0; i < length; i++)
            text_add_bytes(shown, name->inner[i] == '-' ? "." : &name->inner[i], 1);
    } else if (!parse(name->inner, &outer) || !add_method(shown, &outer, depth + 1)) {
        return false;
    }
    if (*name->suffix == LAMBDA) {
        add_lambda(shown, name);
    } else if (*name->suffix == LOCAL_FUNCTION && strncmp(name->suffix + 1, "__", 2) == 0) {
        const char *local = name->suffix + strlen("g__");
        text_format(shown, ".%.*s", (int)strcspn(local, "|<>"), local);
    } else {
        return *name->suffix == STATE_MACHINE || *name->suffix == TOP_LEVEL;
    }
    return true;
}

static void add_arguments(struct text *shown, const struct generated *name)
{
    text_add_bytes(shown, name->arguments, (size_t)(name->end - name->arguments));
}

static bool add_rewritten(struct text *shown, const char *name)
{
    struct generated closure = {0};
    struct generated method;
    const char *at = find_generated(name);
    if (!at)
        return false;
    text_add_bytes(shown, name, (size_t)(at - name));
    if (strncmp(at, CLOSURE, strlen(CLOSURE)) == 0) {
        if (!parse(at, &closure) || *closure.end != '.')
            return false;
        at = closure.end + 1;
    }
    if (!parse(at, &method) || !add_method(shown, &method, 0))
        return false;
    if (closure.end)
        add_arguments(shown, &closure);
    add_arguments(shown, &method);
    return strcmp(method.end, *method.suffix == STATE_MACHINE ? RESUME : "") == 0;
}

void source_name_add(struct text *shown, const char *name)
{
    size_t start = shown->length;
    if (add_rewritten(shown, name))
        return;
    text_truncate(shown, start);
    text_add(shown, name);
}

/* Returns the length of the array suffix, such as [] or [,], that a string starts with, or 0. */
static size_t array_suffix_length(const char *at)
{
    size_t closing = *at == '[' ? 1 + strspn(at + 1, ",*") : 0;
    return closing && at[closing] == ']' ? closing + 1 : 0;
}

void source_name_add_type(struct text *shown, const char *name)
{
    for (const char *at = name; *at;) {
        size_t plain = array_suffix_length(at);
        plain = plain ? plain : strcspn(at, "`+[],");
        text_add_bytes(shown, at, plain);
        at += plain;
        if (plain > 0)
            continue;
        char mark = *at++;
        if (mark == '`')
            at += strspn(at, DIGITS);
        else if (mark == ',')
            text_add(shown, *at == ' ' ? "," : ", ");
        else
            text_add(shown, mark == '+' ? "." : mark == '[' ? "<" : ">");
    }
}
