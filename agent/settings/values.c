#include "agent/settings/values.h"

#include "agent/settings/quantity.h"
#include "profile/model/labels.h"

#include <cJSON.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MILLISECONDS_PER_SECOND = 1000 };

void add_trimmed(struct text *trimmed, const char *value, size_t length)
{
    for (; length > 0 && strchr(SPACE, *value); length--)
        value++;
    while (length > 0 && strchr(SPACE, value[length - 1]))
        length--;
    bool is_quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    text_add_bytes(trimmed, value + is_quoted, is_quoted ? length - 2 : length);
}

/* Returns a value's index in a NULL-terminated list, ignoring case, or -1. */
static int index_of(const char *value, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(value, names[i]) == 0)
            return i;
    }
    return -1;
}

const char *parse_boolean(const struct setting *setting, const char *value, void *field)
{
    static const char *const names[] = {"0",        "1",       "false",   "true",   "f",   "t",
                                        "no",       "yes",     "n",       "y",      "off", "on",
                                        "disabled", "enabled", "disable", "enable", NULL};
    int index = index_of(value, names);
    (void)setting;
    if (index < 0)
        return "is not true or false";
    *(bool *)field = index % 2;
    return NULL;
}

const char *parse_rules(const struct setting *setting, const char *value, void *field)
{
    int index = index_of(value, (const char *const[]){"runtime", "analysis", NULL});
    (void)setting;
    *(bool *)field = index == 1;
    return index < 0 ? "is not runtime or analysis" : NULL;
}

const char *parse_level(const struct setting *setting, const char *value, void *field)
{
    /* Our names for the levels, and then those of .NET's logging. */
    static const char *const names[] = {"off",         "error", "warn",     "info",
                                        "debug",       "none",  "critical", "warning",
                                        "information", "trace", NULL};
    int index = index_of(value, names);
    (void)setting;
    if (index < 0)
        return "is not off, error, warn, info or debug";
    log_threshold = *(enum log_level *)field = (enum log_level)(index % (LOG_DEBUG + 1));
    return NULL;
}

const char *parse_debug(const struct setting *setting, const char *value, void *field)
{
    bool is_on = false;
    const char *problem = parse_boolean(setting, value, &is_on);
    return is_on ? parse_level(setting, "debug", field) : problem;
}

/* The caller adds the limit to the problem. */
static const char *parse_quantity(const struct setting *setting, const char *value, unsigned *field,
                                  enum dimension dimension, const char *problem)
{
    unsigned number = quantity_read(value, dimension, setting->detail);
    if (number)
        *field = number;
    return number ? NULL : problem;
}

const char *parse_number(const struct setting *setting, const char *value, void *field)
{
    return parse_quantity(setting, value, field, AS_COUNT, "is not a whole number from 1 to ");
}

const char *parse_hertz(const struct setting *setting, const char *value, void *field)
{
    return parse_quantity(setting, value, field, IN_HERTZ, "is not a whole number from 1 to ");
}

const char *parse_seconds(const struct setting *setting, const char *value, void *field)
{
    return parse_quantity(setting, value, field, IN_SECONDS,
                          "is not a time, such as 15s or 5m, in whole seconds from 1 to ");
}

const char *parse_megabytes(const struct setting *setting, const char *value, void *field)
{
    return parse_quantity(setting, value, field, IN_MEGABYTES,
                          "is not a size, such as 10MB or 1GB, in whole megabytes from 1 to ");
}

const char *parse_interval(const struct setting *setting, const char *value, void *field)
{
    unsigned milliseconds = 1;
    const char *problem = parse_quantity(setting, value, &milliseconds, IN_MILLISECONDS,
                                         "is not a whole number of milliseconds from 1 to ");
    if (!problem)
        *(unsigned *)field = MILLISECONDS_PER_SECOND / milliseconds;
    return problem;
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(at, word, length) == 0;
}

/* Adds the types that one word stands for. Returns false if the word is not known. */
static bool add_kinds_named(const char *word, unsigned *kinds)
{
    static const char other_names[PROFILE_KINDS][3][sizeof "allocations"] = {
        [PROFILE_WALL] = {"walltime", "wall-clock", "wallclock"},
        [PROFILE_ALLOC] = {"allocs", "allocation", "allocations"},
        [PROFILE_LOCK] = {"locks", "contention"},
        [PROFILE_EXCEPTION] = {"exceptions"}};
    unsigned named = 0;
    bool is_on = true;
    for (enum profile_kind kind = 0; *word && kind < PROFILE_KINDS; kind++) {
        const char *const names[] = {"all",
                                     profile_types[kind].name,
                                     other_names[kind][0],
                                     other_names[kind][1],
                                     other_names[kind][2],
                                     NULL};
        named |= index_of(word, names) >= 0 ? KIND_BIT(kind) : 0;
    }
    *kinds |= named;
    parse_boolean(NULL, word, &is_on);
    return named || !is_on || strcasecmp(word, "none") == 0;
}

unsigned kinds_read(const char *value, struct text *unknown)
{
    static const char separators[] = SPACE ",;|+[]\"'";
    unsigned kinds = 0;
    for (size_t length; *(value += strspn(value, separators)); value += length) {
        struct text word = {0};
        length = strcspn(value, separators);
        text_add_bytes(&word, value, length);
        if (!add_kinds_named(text_string(&word), &kinds))
            text_format(unknown, "%s%s", unknown->length ? ", " : "", text_string(&word));
        text_free(&word);
    }
    return kinds;
}

void kinds_add_names(struct text *list, unsigned kinds)
{
    for (enum profile_kind kind = 0, count = 0; kind < PROFILE_KINDS; kind++) {
        if (kinds & KIND_BIT(kind))
            text_format(list, "%s%s", count++ ? "," : "", profile_types[kind].name);
    }
}

const char *parse_kinds(const struct setting *setting, const char *value, void *field)
{
#define NOT_KINDS "is not all, none, or a list of cpu, wall, alloc, heap, lock and exception"
    struct text unknown = {0};
    unsigned kinds = kinds_read(value, &unknown);
    bool is_usable = kinds || !unknown.length;
    (void)setting;
    if (is_usable)
        *(unsigned *)field = kinds;
    if (kinds && unknown.length)
        log_line(LOG_WARN, "JITUNWIND_PROFILES=\"%s\" " NOT_KINDS "; leaving out %s", value,
                 text_string(&unknown));
    text_free(&unknown);
    return is_usable ? NULL : NOT_KINDS;
}

const char *parse_switch(const struct setting *setting, const char *value, void *field)
{
    bool is_on = false;
    unsigned *kinds = field;
    const char *problem = parse_boolean(setting, value, &is_on);
    if (!problem)
        *kinds = is_on ? *kinds | setting->detail : *kinds & ~setting->detail;
    return problem;
}

static const char *set_text(struct text *text, const char *value)
{
    text_truncate(text, 0);
    text_add(text, value);
    return NULL;
}

const char *parse_line(const struct setting *setting, const char *value, void *field)
{
    (void)setting;
    return is_one_line(value) ? set_text(field, value) : "has a control character";
}

const char *parse_output(const struct setting *setting, const char *value, void *field)
{
    (void)setting;
    for (const char *at = value; (at = strchr(at, '%')); at += 2) {
        if (!at[1] || !strchr("pt%", at[1]))
            return "has a % that is not %p, %t or %%";
    }
    set_text(field, value);
    if (!format_of(value)) {
        /* The path is kept and given an extension, because its directory is where the user will
         * look, and may be the only writable one. */
        text_add(field, formats[0].extension);
        log_line(LOG_WARN,
                 "JITUNWIND_OUTPUT=\"%s\" does not end in a known file extension; writing %s",
                 value, text_string(field));
    }
    return NULL;
}

const char *parse_url(const struct setting *setting, const char *value, void *field)
{
    const char *separator = strstr(value, "://");
    const char *rest = separator ? separator + strlen("://") : value;
    size_t length = strlen(rest);
    bool is_secure = separator && is_word(value, (size_t)(separator - value), "https");
    (void)setting;
    while (length > 0 && rest[length - 1] == '/')
        length--;
    if (separator && !is_secure && !is_word(value, (size_t)(separator - value), "http"))
        return "does not start with http:// or https://";
    if (length == 0 || *rest == '/' || strpbrk(value, " ?#") || !is_one_line(value))
        return "is not a host, with perhaps a port and a path";
    set_text(field, !separator ? "" : is_secure ? "https://" : "http://");
    text_add_bytes(field, rest, length);
    return NULL;
}

/* A comma always ends a label's value. A semicolon or a space ends it only if another label
 * follows, since a value may contain those. */
static bool ends_label(const char *at)
{
    if (!*at || *at == ',')
        return true;
    const char *name = at + strspn(at, SPACE ";");
    const char *after = name + strspn(name, ALPHANUMERIC "_.-");
    if (*at == ';')
        return !*name || (after > name && strspn(after + strspn(after, SPACE), ":=") > 0);
    return name > at && after > name && *after == '=';
}

/* Nothing between quotes ends a value. */
static size_t length_of_value(const char *value)
{
    const char *at = value + strspn(value, SPACE);
    const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    for (at = closing ? closing : at; !ends_label(at);)
        at++;
    return (size_t)(at - value);
}

/* Each label is split at its first colon or equals sign. An invalid label is left out, and the
 * others are kept. */
const char *parse_labels(const struct setting *setting, const char *value, void *field)
{
    (void)setting;
    text_truncate(field, 0);
    for (size_t length; *(value += strspn(value, SPACE ",;")); value += length) {
        struct text name = {0};
        struct text content = {0};
        size_t split = length = strcspn(value, ",;:=");
        add_trimmed(&name, value, split);
        if (value[split] == ':' || value[split] == '=') {
            length += 1 + length_of_value(value + split + 1);
            add_trimmed(&content, value + split + 1, length - split - 1);
        }
        if (name.length == 0 || content.length == 0)
            log_line(LOG_WARN, "the label \"%.*s\" is not name=value; leaving it out", (int)length,
                     value);
        labels_add(field, text_string(&name), text_string(&content));
        text_free(&name);
        text_free(&content);
    }
    return NULL;
}

static bool is_header(const cJSON *member)
{
    return cJSON_IsString(member) && *member->string && is_one_line(member->valuestring) &&
           !member->string[strspn(member->string, ALPHANUMERIC "!#$%&'*+-.^_`|~")];
}

const char *parse_headers(const struct setting *setting, const char *value, void *field)
{
    cJSON *object = cJSON_ParseWithOpts(value, NULL, true);
    bool is_valid = cJSON_IsObject(object);
    (void)setting;
    text_truncate(field, 0);
    for (const cJSON *member = is_valid ? object->child : NULL; member && is_valid;
         member = member->next) {
        is_valid = is_header(member);
        if (is_valid)
            labels_append(field, member->string, member->valuestring);
    }
    cJSON_Delete(object);
    if (!is_valid)
        text_truncate(field, 0);
    return is_valid ? NULL : "is not a JSON object of header names and one-line strings";
}
