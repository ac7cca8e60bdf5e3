/* Writes CSV as in RFC 4180, with a row for each sample, in time order. A spreadsheet would run a
 * cell such as =A1 as a formula, and turn one such as 1e5 into a number. So an apostrophe goes
 * before any name that it could take for something other than text. */
#include "profile/formats/formats.h"

#include "profile/formats/json.h"
#include "profile/model/labels.h"

#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CUT_ROOT "[incomplete: too long];"
#define OTHER_LABELS "other_labels"

/* Excel spills what is past 32,767 characters into the next row. So a cell is cut at a length
 * that leaves room for the apostrophes. */
enum { LONGEST_CELL = 32000, MOST_MARKS = 700 };
enum { MOST_LABEL_COLUMNS = 100, NANOSECOND_DECIMALS = 9 };

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (strncasecmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    }
    return false;
}

static bool starts_formula(const char *text)
{
    /* The last four are the full-width forms, which some East Asian editions accept. */
    static const char *const signs[] = {"=",      "+",      "-",      "@", "\uff1d",
                                        "\uff0b", "\uff0d", "\uff20", NULL};
    return starts_with_any(text + strspn(text, " \""), signs);
}

static bool is_made_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

static bool looks_like_number_or_date(const char *text)
{
    enum { SHORTEST_ID = 8, LONGEST_DATE = 20 };
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul",
                                         "aug", "sep", "oct", "nov", "dec", NULL};
    bool is_hexadecimal_id = strlen(text) >= SHORTEST_ID && is_made_of(text, DIGITS "abcdef") &&
                             !is_made_of(text, DIGITS "e");
    if (strspn(text + strspn(text, "($."), DIGITS) > 0)
        return !is_hexadecimal_id;
    return starts_with_any(text, months) && strlen(text) <= LONGEST_DATE && strpbrk(text, DIGITS);
}

/* A name that starts with an apostrophe gets another, so a program can always remove the first. */
static bool needs_apostrophe(const char *text)
{
    if (!*text)
        return false;
    return strchr("'# ", *text) || is_control(*text) || starts_formula(text) ||
           looks_like_number_or_date(text) || strcasecmp(text, "true") == 0 ||
           strcasecmp(text, "false") == 0;
}

/* Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even between
 * these quotes. It may do so after a tab or a line break too. */
static void add_text(struct text *file, const char *string)
{
    struct text valid = {0};
    text_add_valid(&valid, string, LONGEST_CELL);
    const char *text = text_string(&valid);
    text_add(file, needs_apostrophe(text) ? "\"'" : "\"");
    for (size_t marks = 0; *text && marks < MOST_MARKS;) {
        size_t plain = strcspn(text, "\";\t\r\n");
        char last = text[plain];
        size_t size = plain + (last != '\0');
        text_add_bytes(file, text, size);
        text += size;
        if (last == '"') {
            text_add(file, "\"");
        } else if (starts_formula(text)) {
            text_add(file, "'");
            marks++;
        }
    }
    text_add(file, "\",");
    file->failed |= valid.failed;
    text_free(&valid);
}

/* A label's value may stay a number, such as a thread's id, if a spreadsheet keeps every digit. */
static void add_label_value(struct text *file, const char *value)
{
    enum { EXACT_DIGITS = 11 };
    bool has_leading_zero = value[0] == '0' && value[1];
    if (!is_made_of(value, DIGITS) || strlen(value) > EXACT_DIGITS || has_leading_zero) {
        add_text(file, value);
        return;
    }
    text_add(file, value);
    text_add(file, ",");
}

static void add_number(struct text *file, bool is_known, int64_t number, unsigned decimals)
{
    if (is_known)
        json_add_decimal(file, number, decimals);
    text_add(file, ",");
}

static void end_row(struct text *file)
{
    if (!file->failed)
        text_truncate(file, file->length - strlen(","));
    text_add(file, "\r\n");
}

struct label_columns {
    struct intern_table names;
    bool has_others; /* labels that have no column, because there are too many */
};

static bool find_columns(const struct profile *profile, struct label_columns *columns)
{
    for (uint32_t i = 0; i < profile->label_sets.count; i++) {
        const struct interned *list = &profile->label_sets.entries[i];
        for (struct label label = {0}; label_next(list->key, list->size, &label);) {
            columns->names.is_closed = columns->names.count == MOST_LABEL_COLUMNS;
            if (intern(&columns->names, label.name, strlen(label.name)) != INTERN_FAILED)
                continue;
            if (!columns->names.is_closed)
                return false;
            columns->has_others = true;
        }
    }
    return true;
}

static void add_value_heading(struct text *heading, const struct value_type *type)
{
    text_add(heading, type->name);
    if (*type->unit && strcmp(type->unit, "count") != 0)
        text_format(heading, "_%s", type->unit);
}

static bool is_own_column(const struct profile_type *type, const char *name)
{
    static const char *const names[] = {
        "time_seconds", "duration_seconds", "method", "file", "line", "stack", OTHER_LABELS};
    bool is_own = false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        is_own |= strcmp(name, names[i]) == 0;
    for (unsigned i = 0; i < type->value_count; i++) {
        struct text heading = {0};
        add_value_heading(&heading, &type->values[i]);
        is_own |= strcmp(name, text_string(&heading)) == 0;
        text_free(&heading);
    }
    return is_own;
}

static void add_header(struct text *file, const struct profile_type *type,
                       const struct label_columns *columns)
{
    struct text heading = {0};
    text_add(file, "time_seconds,duration_seconds,");
    for (unsigned i = 0; i < type->value_count; i++) {
        text_truncate(&heading, 0);
        add_value_heading(&heading, &type->values[i]);
        add_text(file, text_string(&heading));
    }
    for (uint32_t i = 0; i < columns->names.count; i++) {
        const char *name = columns->names.entries[i].key;
        text_truncate(&heading, 0);
        text_format(&heading, "%s%s", is_own_column(type, name) ? "label_" : "", name);
        add_text(file, text_string(&heading));
    }
    text_add(file, columns->has_others ? OTHER_LABELS "," : "");
    text_add(file, "method,file,line,stack\r\n");
    file->failed |= heading.failed;
    text_free(&heading);
}

/* pprof lets a sample have several values for one name. They share a cell. */
static void add_labels(struct text *file, const struct stack *stack,
                       const struct label_columns *columns)
{
    struct text cells[MOST_LABEL_COLUMNS + 1] = {0};
    uint32_t others = columns->names.count;
    for (struct label label = {0}; label_next(stack->labels, stack->labels_size, &label);) {
        const struct interned *name = intern_find(&columns->names, label.name, strlen(label.name));
        struct text *cell = &cells[name ? name - columns->names.entries : others];
        text_add(cell, cell->length ? ", " : "");
        if (!name)
            text_format(cell, "%s=", label.name);
        text_add(cell, label.value);
    }
    for (uint32_t i = 0; i < others + columns->has_others; i++) {
        add_label_value(file, text_string(&cells[i]));
        file->failed |= cells[i].failed;
        text_free(&cells[i]);
    }
}

static const char *name_at(const struct catalog *catalog, const struct stack *stack, size_t index)
{
    return catalog_text(catalog, catalog_location_name(catalog, stack->locations[index]));
}

/* The frames go from the root, as in folded stacks. If they do not all fit, the innermost stay. */
static void add_stack(struct text *file, const struct catalog *catalog, const struct stack *stack)
{
    struct text cell = {0};
    size_t depth = 0;
    for (size_t size = strlen(CUT_ROOT); depth < stack->depth; depth++) {
        size += strlen(name_at(catalog, stack, depth)) + strlen(";");
        if (size > LONGEST_CELL && depth > 0)
            break;
    }
    text_add(&cell, depth < stack->depth ? CUT_ROOT : "");
    while (depth-- > 0) {
        format_add_folded_name(&cell, name_at(catalog, stack, depth));
        text_add(&cell, depth > 0 ? ";" : "");
    }
    add_text(file, text_string(&cell));
    file->failed |= cell.failed;
    text_free(&cell);
}

static void add_row(struct text *file, const struct profile *profile,
                    const struct timeline_entry *sample, const struct label_columns *columns)
{
    const struct stack stack = profile_stack(profile, sample->stack);
    const struct frame_description top = catalog_describe(profile->catalog, stack.locations[0]);
    bool has_time = profile_has_times(profile);
    add_number(file, has_time, profile_elapsed(profile, sample->when.start), NANOSECOND_DECIMALS);
    add_number(file, has_time, sample->when.length, NANOSECOND_DECIMALS);
    for (unsigned i = 0; i < profile->type->value_count; i++)
        add_number(file, true, (int64_t)sample->values[i], 0);
    add_labels(file, &stack, columns);
    add_text(file, top.name);
    add_text(file, top.file);
    add_number(file, top.line != 0, top.line, 0);
    add_stack(file, profile->catalog, &stack);
    end_row(file);
}

/* Without the mark, Excel reads the file in the system's legacy encoding. Some programs do not
 * expect one, so a file that is all ASCII has none. */
static void mark_if_not_ascii(struct text *file, size_t start)
{
    const size_t size = strlen(BYTE_ORDER_MARK);
    size_t end = file->length;
    size_t at = start;
    while (at < end && (signed char)file->bytes[at] >= 0)
        at++;
    if (at < end)
        text_add(file, BYTE_ORDER_MARK);
    if (at == end || file->failed)
        return;
    memmove(file->bytes + start + size, file->bytes + start, end - start);
    memcpy(file->bytes + start, BYTE_ORDER_MARK, size);
}

void format_csv(const struct profile *profile, struct text *file)
{
    struct label_columns columns = {0};
    struct timeline_entry *samples = profile_in_time_order(profile);
    size_t start = file->length;
    file->failed |= !samples || !find_columns(profile, &columns);
    add_header(file, profile->type, &columns);
    for (size_t i = 0; samples && !file->failed && i < profile_sample_count(profile); i++)
        add_row(file, profile, &samples[i], &columns);
    mark_if_not_ascii(file, start);
    intern_free(&columns.names);
    free(samples);
}
