#include "profile/formats/folded_reader.h"

#include "profile/formats/user_text.h"

#define DOS_END_OF_FILE "\x1a"
#define BLANKS " \t\f" DOS_END_OF_FILE
#define LINE_ENDS "\r\n"
#define DIGITS "0123456789"
/* Our own writer reports each limit that was reached as such a stack, with a count of 0. */
#define LIMIT_PREFIX "limit: "

enum { BYTES_EXAMINED = 4096, MOST_DEPTH = 1 << 20, MOST_BYTES = 1 << 30 };

static const double largest_total = 0x1p62;

struct reader {
    struct saved_profile *saved;
    size_t line_number;
    size_t stacks;
    size_t stacks_with_two_counts;
    size_t first_invalid_line; /* the first that is not UTF-8, or 0 */
    bool has_fractions;
    double total;
    struct VECTOR(uint32_t) locations;
    struct text name;
};

bool folded_is_text(struct span start)
{
    if (user_text_is_utf16(start))
        return true;
    for (size_t i = 0; i < start.size && i < BYTES_EXAMINED; i++) {
        char byte = (char)start.bytes[i];
        if (byte == '\0' || (is_control(byte) && !strchr(BLANKS LINE_ENDS "\033", byte)))
            return false;
    }
    return start.size > 0;
}

static bool fail(const struct reader *reader, const char *problem)
{
    text_format(&reader->saved->error, "line %zu %s", reader->line_number, problem);
    return false;
}

/* Removes the blanks at both ends, and a byte order mark, which joined files have in the middle. */
static char *trim(char *text)
{
    if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        text += strlen(UTF8_MARK);
    text += strspn(text, BLANKS);
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

static char *last_word(char *line)
{
    char *word = line + strlen(line);
    while (word > line && !strchr(BLANKS, word[-1]))
        word--;
    return word;
}

static bool read_count(const char *word, double *count)
{
    char *end;
    *count = strtod(word, &end);
    return end != word && !*end && word[strspn(word, DIGITS "+-.eE")] == '\0';
}

static bool add_frame(struct reader *reader, const char *name)
{
    text_truncate(&reader->name, 0);
    if (!text_add_valid(&reader->name, name, MOST_BYTES) && !reader->first_invalid_line)
        reader->first_invalid_line = reader->line_number;
    uint32_t location =
        catalog_location(&reader->saved->catalog, 0, 0, text_string(&reader->name), "");
    return location && vector_add(&reader->locations, location);
}

static bool add_stack(struct reader *reader, char *frames, double count)
{
    struct saved_profile *saved = reader->saved;
    bool has_memory = true;
    reader->locations.count = 0;
    for (char *separator = frames + strlen(frames); separator && has_memory;) {
        separator = memrchr(frames, ';', (size_t)(separator - frames));
        const char *name = trim(separator ? separator + 1 : frames);
        if (separator)
            *separator = '\0';
        has_memory = !*name || add_frame(reader, name);
        if (reader->locations.count > MOST_DEPTH)
            return fail(reader, "has more than a million frames");
    }
    if (has_memory && reader->locations.count == 0)
        has_memory = add_frame(reader, "[incomplete: no frames]");
    const struct stack stack = {
        .locations = reader->locations.items, .depth = reader->locations.count, .values = {count}};
    if (!has_memory || !profile_add(&saved->profile, &stack))
        return fail(reader, "does not fit in memory");
    return catalog_bytes(&saved->catalog) + profile_bytes(&saved->profile) <= MOST_BYTES ||
           fail(reader, "takes the names and distinct stacks beyond the limit of 1 GiB");
}

static bool fail_for_count(const struct reader *reader, const char *word)
{
    if (reader->stacks == 0)
        text_add(&reader->saved->error, "it is not a pprof, gperftools or folded profile: ");
    fail(reader, "does not end in a space and a count, as \"main;work 12\" does");
    if (*word && word[strspn(word, DIGITS ",.'")] == '\0')
        text_format(&reader->saved->error, "; write %.20s as a plain number", word);
    return false;
}

static bool read_line(struct reader *reader, char *line)
{
    double count;
    double other_count;
    if (!*line || (*line == '#' && (line[1] == ' ' || !strchr(line, ';'))))
        return true;
    char *word = last_word(line);
    if (!read_count(word, &count))
        return fail_for_count(reader, word);
    if (count < 0)
        return fail(reader, "has a negative count; to compare two profiles, use --base");
    reader->total += count;
    if (reader->total >= largest_total)
        return fail(reader, "makes the total overflow");
    *word = '\0';
    line = trim(line);
    reader->stacks++;
    reader->stacks_with_two_counts +=
        last_word(line) != line && read_count(last_word(line), &other_count);
    reader->has_fractions |= count != (double)rounded(count);
    if (count == 0 && strncmp(line, LIMIT_PREFIX, strlen(LIMIT_PREFIX)) == 0)
        text_add_bytes(&reader->saved->comments, line, strlen(line) + 1);
    return count == 0 || add_stack(reader, line, count);
}

static bool read_lines(struct reader *reader, char *rest)
{
    while (*rest) {
        reader->line_number++;
        if (!read_line(reader, trim(user_text_next_line(&rest))))
            return false;
    }
    return true;
}

/* A frame's name may end in a number, but not on every line of a file. */
static void check_whole(const struct reader *reader)
{
    struct saved_profile *saved = reader->saved;
    if (reader->stacks == 0)
        text_add(&saved->error, "it has no stacks");
    else if (reader->stacks > 1 && reader->stacks_with_two_counts == reader->stacks)
        text_add(&saved->error, "each line has two counts, as a difference of two profiles does; "
                                "give one profile, and the other with --base");
    if (reader->first_invalid_line)
        text_format(&saved->warning, "line %zu is not UTF-8, so some names contain \ufffd",
                    reader->first_invalid_line);
    if (reader->has_fractions)
        text_format(&saved->warning, "%scounts have fractions, which a converted file rounds",
                    saved->warning.length ? "; " : "");
}

bool folded_parse(struct span file, struct saved_profile *saved)
{
    const struct value_type samples = {.name = "samples", .unit = "count"};
    struct reader reader = {.saved = saved};
    struct text text = {0};
    *saved = (struct saved_profile){
        .profile = {.type = &saved->type, .catalog = &saved->catalog},
        .type = {.name = samples.name, .value_count = 1, .values = {samples}, .period = samples}};
    if (!user_text_add(&text, file))
        text_add(&saved->error, "it starts as text, but has a zero byte");
    else if (text.failed)
        text_add(&saved->error, "out of memory");
    else if (!text.bytes || read_lines(&reader, text.bytes))
        check_whole(&reader);
    text_free(&text);
    text_free(&reader.name);
    vector_free(&reader.locations);
    return saved->error.length == 0 && !saved->error.failed;
}
