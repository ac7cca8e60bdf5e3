/* Writes the page: the markup, style and script from page/, and each profile as JSON.
 * page/profile.js describes that JSON. */
#include "profile/formats/html.h"

#include "profile/formats/formats.h"
#include "profile/formats/html_samples.h"
#include "profile/formats/json.h"
#include "profile/queries/application.h"

#include <ctype.h>
#include <string.h>

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata." #name ", \"a\"\n" #name ": .incbin \"" path "\"\n"             \
            ".byte 0\n.popsection");                                                               \
    extern __attribute__((visibility("hidden"))) const char(name)[]

/* profile/build.mk makes these from the files in page/. */
EMBED(page_markup, "build/generated/page/markup.html");
EMBED(page_script, "build/generated/page/script.js");

/* Most samples have one value, so a row says so in place of repeating it. */
enum { SAME_VALUE = -1 };

/* Every member but the first starts with this. */
static void start_member(struct text *file, const char *name)
{
    text_format(file, ",\n\"%s\":", name);
}

static void add_integer_member(struct text *file, const char *name, int64_t number)
{
    start_member(file, name);
    json_add_item(file, true, number);
}

static void start_array(struct text *file, const char *name)
{
    start_member(file, name);
    text_add(file, "[");
}

static void add_item(struct text *file, int64_t number)
{
    json_add_item(file, file->length > 0 && file->bytes[file->length - 1] == '[', number);
}

/* A small value keeps its fraction, since the page may add up thousands of estimates. */
static void add_value(struct text *file, double value)
{
    enum { DECIMALS = 4, SCALE = 10000 };
    const double largest = 0x1p62;
    if (value < SCALE)
        json_add_decimal(file, rounded(value * SCALE), DECIMALS);
    else
        json_add_decimal(file, rounded(value < largest ? value : largest), 0);
}

/* Appends a table whose keys consist of 32-bit numbers, as one array of those numbers. */
static void add_table(struct text *file, const char *name, const struct intern_table *table)
{
    start_array(file, name);
    for (uint32_t i = 0; i < table->count; i++) {
        const uint32_t *numbers = table->entries[i].key;
        for (size_t j = 0; j < table->entries[i].size / sizeof *numbers; j++)
            add_item(file, numbers[j]);
    }
    text_add(file, "]");
}

static void add_stacks(struct text *file, const struct html_stacks *stacks)
{
    add_integer_member(file, "distinctStacks", stacks->distinct);
    start_member(file, "mergedBelow");
    add_value(file, stacks->merged_below);
    start_array(file, "texts");
    for (uint32_t i = 0; i < stacks->texts.count; i++) {
        text_add(file, i ? ",\n" : "");
        json_add_string(file, stacks->texts.entries[i].key);
    }
    text_add(file, "]");
    add_table(file, "methods", &stacks->methods);
    add_table(file, "lines", &stacks->lines);
    add_table(file, "aliases", &stacks->aliases);
    start_array(file, "stacks");
    for (size_t i = 0; i < stacks->sorted.count; i++) {
        const struct html_stack *stack = &stacks->sorted.items[i];
        add_item(file, stack->owner);
        add_item(file, stack->marker);
        add_item(file, stack->shared);
        add_item(file, stack->depth - stack->shared);
        for (uint32_t depth = stack->shared; depth < stack->depth; depth++)
            add_item(file, stack->frames[depth]);
    }
    text_add(file, "]");
}

/* Pauses and samples have rows of one form: two numbers of their own, their slices, and a value. */
static void add_row(struct text *file, int64_t first, int64_t second, struct html_slices when,
                    double value)
{
    add_item(file, first);
    add_item(file, second);
    add_item(file, when.first);
    add_item(file, when.count);
    text_add(file, ",");
    add_value(file, value);
}

static void add_pauses(struct text *file, const struct profile *profile, int64_t slice)
{
    start_array(file, "pauses");
    for (size_t i = 0; slice && profile->pauses && i < profile->pauses->count; i++) {
        const struct pause *pause = &profile->pauses->items[i];
        add_row(file, pause->count, pause->pid, html_slices_of(profile, slice, pause->when),
                (double)pause->nanoseconds);
    }
    text_add(file, "]");
}

/* Returns the length of a slice of time. */
static int64_t add_samples(struct text *file, const struct html_profile *shown, bool is_base,
                           struct html_stacks *stacks)
{
    struct html_samples samples = html_samples_of(shown, is_base, stacks);
    start_array(file, is_base ? "base" : "samples");
    struct html_sample previous = {0};
    for (size_t i = 0; i < samples.sorted.count; i++) {
        const struct html_sample *sample = &samples.sorted.items[i];
        add_row(file, sample->stack - previous.stack, sample->thread, sample->when,
                sample->value == previous.value ? SAME_VALUE : sample->value);
        previous = *sample;
    }
    text_add(file, "]");
    file->failed |= samples.sorted.failed;
    vector_free(&samples.sorted);
    return samples.slice;
}

static void add_profile(struct text *file, const struct html_profile *shown)
{
    const struct profile *profile = shown->profile;
    const struct value_type *type = &profile->type->values[profile->type->value_count - 1];
    struct html_stacks stacks = html_stacks_of(shown);
    text_add(file, "{\"name\":");
    json_add_string(file, type->name);
    start_member(file, "unit");
    json_add_string(file, type->unit);
    start_member(file, "note");
    json_add_string(file, shown->note ? shown->note : "");
    start_member(file, "firstList");
    json_add_string(file, application_explains(profile->type) ? "application" : "self");
    add_integer_member(file, "duration", profile->duration_nanoseconds);
    add_integer_member(file, "resolution", profile->timeline.resolution);
    int64_t slice = add_samples(file, shown, false, &stacks);
    if (shown->base)
        add_samples(file, shown, true, &stacks);
    add_integer_member(file, "slice", slice);
    add_pauses(file, profile, slice);
    add_stacks(file, &stacks); /* after the samples, which add the threads' names to the texts */
    text_add(file, "}\n");
    file->failed |= stacks.failed;
    html_stacks_free(&stacks);
}

/* The id is the label of a type's button, and stands for the type in links. Another profiler's type
 * may have any name, even that of another type. */
static void add_id(struct text *file, const char *name, struct intern_table *taken)
{
    struct text id = {0};
    for (; *name; name++)
        text_add_bytes(&id, isalnum((unsigned char)*name) || *name == '-' ? name : "_", 1);
    while (!id.failed && (id.length == 0 || intern_find(taken, id.bytes, id.length)))
        text_add(&id, "_");
    file->failed |= id.failed || intern(taken, id.bytes, id.length) == INTERN_FAILED;
    text_add(file, text_string(&id));
    text_free(&id);
}

void html_write(const struct html_profile *profiles, size_t count, struct text *file)
{
    struct intern_table ids = {0};
    text_add(file, page_markup);
    for (size_t i = 0; i < count; i++) {
        text_add(file, "<script id=\"");
        add_id(file, count > 1 ? profiles[i].profile->type->name : "profile", &ids);
        text_add(file, "\" type=\"application/json\">\n");
        add_profile(file, &profiles[i]);
        text_add(file, "</script>\n");
    }
    intern_free(&ids);
    text_add(file, "<script type=\"module\">\n");
    text_add(file, page_script);
    text_add(file, "</script>\n");
}

void format_html(const struct profile *profile, struct text *file)
{
    html_write(&(struct html_profile){.profile = profile}, 1, file);
}
