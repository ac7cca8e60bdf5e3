/* Writes speedscope's JSON format, with one profile of the type "sampled" for each thread. SCHEMA
 * defines it. */
#include "profile/formats/formats.h"

#include "profile/formats/json.h"
#include "profile/formats/threads.h"

#include <inttypes.h>
#include <jitunwind.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

enum { TENTHS = 10 };
static const double nanoseconds_per_tenth = 1e8;

/* Both fields are numbers in the catalog's strings. The file is the source, or else the library. */
struct frame {
    uint32_t name;
    uint32_t file;
};

/* A frame has room for one line. A frame for each line would split a method in every view, so each
 * gets the line that has the largest total. */
struct frame_line {
    uint32_t frame;
    uint32_t line;
};

struct writer {
    const struct profile *profile;
    struct intern_table frames; /* each value is an id in `lines`, or 0 */
    struct intern_table lines;  /* each value is the line's total */
    struct intern_table stacks; /* each key lists numbers in `frames`, from the root */
    uint32_t *stack_numbers;    /* for each of the profile's stacks, its number in `stacks` */
};

struct run {
    uint32_t stack;
    int64_t weight;
};

struct runs VECTOR(struct run);

static struct frame frame_of(const struct catalog *catalog, const struct location *place)
{
    const struct function *function = catalog->functions.entries[place->function - 1].key;
    const struct mapping *mapping =
        place->mapping ? catalog->mappings.entries[place->mapping - 1].key : NULL;
    return (struct frame){function->name,
                          function->file || !mapping ? function->file : mapping->file};
}

/* Returns the number of a location's frame, or INTERN_FAILED. */
static int32_t count_location(struct writer *writer, uint32_t location, uint64_t weight)
{
    const struct catalog *catalog = writer->profile->catalog;
    const struct location *place = catalog->locations.entries[location - 1].key;
    const struct frame frame = frame_of(catalog, place);
    int32_t number = intern(&writer->frames, &frame, sizeof frame);
    if (number == INTERN_FAILED || place->line == 0)
        return number;
    const struct frame_line line = {(uint32_t)number, place->line};
    uint32_t id = intern_id(&writer->lines, &line, sizeof line);
    if (!id)
        return INTERN_FAILED;
    uint64_t *hottest = &writer->frames.entries[number].value;
    uint64_t total = writer->lines.entries[id - 1].value += weight;
    if (!*hottest || total > writer->lines.entries[*hottest - 1].value)
        *hottest = id;
    return number;
}

/* Stacks that differ only in addresses, lines or labels become one. */
static bool merge_stack(struct writer *writer, uint32_t index)
{
    const struct stack stack = profile_stack(writer->profile, index);
    uint64_t weight = (uint64_t)rounded(stack.values[writer->profile->type->value_count - 1]);
    if (weight == 0)
        return true;
    int32_t *frames = calloc(stack.depth, sizeof *frames);
    int32_t number = frames ? 0 : INTERN_FAILED;
    for (size_t i = 0; i < stack.depth && number != INTERN_FAILED; i++)
        number = frames[i] = count_location(writer, stack.locations[stack.depth - 1 - i], weight);
    if (number != INTERN_FAILED)
        number = intern(&writer->stacks, frames, stack.depth * sizeof *frames);
    writer->stack_numbers[index] = number == INTERN_FAILED ? 0 : (uint32_t)number;
    free(frames);
    return number != INTERN_FAILED;
}

static void add_frames(struct text *file, const struct writer *writer)
{
    const struct catalog *catalog = writer->profile->catalog;
    for (uint32_t i = 0; i < writer->frames.count; i++) {
        const struct frame *frame = writer->frames.entries[i].key;
        uint64_t hottest = writer->frames.entries[i].value;
        text_add(file, i ? ",\n{\"name\":" : "\n{\"name\":");
        json_add_string(file, catalog_text(catalog, frame->name));
        if (frame->file) {
            text_add(file, ",\"file\":");
            json_add_string(file, catalog_text(catalog, frame->file));
        }
        if (hottest) {
            const struct frame_line *line = writer->lines.entries[hottest - 1].key;
            text_format(file, ",\"line\":%" PRIu32, line->line);
        }
        text_add(file, "}");
    }
}

/* Joins equal stacks that follow each other. Where there are no times, it joins all equal stacks.
 * For that, each value in the writer's `stacks` is the index of the stack's last run. */
static struct runs runs_of(struct writer *writer, const struct thread_samples *thread)
{
    struct runs runs = {0};
    for (size_t i = 0; i < thread->samples.count && !runs.failed; i++) {
        const struct timeline_entry *sample = &thread->samples.items[i];
        const struct run run = {writer->stack_numbers[sample->stack],
                                sample_weight(writer->profile, sample)};
        uint64_t *last = &writer->stacks.entries[run.stack].value;
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): vector_add set it */
        bool is_known = *last < runs.count && runs.items[*last].stack == run.stack;
        if (is_known && (*last + 1 == runs.count || !profile_has_times(writer->profile))) {
            runs.items[*last].weight += run.weight;
        } else {
            *last = runs.count;
            vector_add(&runs, run);
        }
    }
    return runs;
}

static void add_samples(struct text *file, struct writer *writer,
                        const struct thread_samples *thread)
{
    struct runs runs = runs_of(writer, thread);
    text_add(file, "\"samples\":[");
    for (size_t i = 0; i < runs.count; i++) {
        const struct interned *stack = &writer->stacks.entries[runs.items[i].stack];
        const uint32_t *frames = stack->key;
        text_add(file, i ? ",\n[" : "\n[");
        for (size_t depth = 0; depth < stack->size / sizeof *frames; depth++)
            json_add_item(file, depth == 0, frames[depth]);
        text_add(file, "]");
    }
    text_add(file, "],\n\"weights\":[");
    for (size_t i = 0; i < runs.count; i++)
        json_add_item(file, i == 0, runs.items[i].weight);
    text_add(file, "]");
    file->failed |= runs.failed;
    vector_free(&runs);
}

static bool is_known_unit(const char *unit)
{
    static const char *const known[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(unit, known[i]) == 0)
            return true;
    }
    return false;
}

/* Appends such text as "worker 12, shop 10: ". */
static void add_thread_name(struct text *name, const struct thread_samples *thread)
{
    const char *const parts[][2] = {{thread->name, thread->id},
                                    {thread->process_name, thread->pid}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        const char *words = parts[i][0];
        const char *id = parts[i][1];
        if (*words || *id)
            text_format(name, "%s%s%s%s", name->length ? ", " : "", words, *words && *id ? " " : "",
                        id);
    }
    text_add(name, name->length ? ": " : "");
}

/* Appends the profile's name and unit. A unit that the format does not know goes in the name. */
static void add_names(struct text *file, const struct profile *profile,
                      const struct thread_samples *thread)
{
    const struct value_type *type = shown_type(profile);
    bool is_known = is_known_unit(type->unit);
    struct text name = {0};
    add_thread_name(&name, thread);
    text_add(&name, type->name);
    if (!is_known)
        text_format(&name, " (%s)", type->unit);
    /* This formats integers, since %f would follow the application's locale. */
    if (profile->duration_nanoseconds > 0) {
        int64_t tenths = rounded((double)profile->duration_nanoseconds / nanoseconds_per_tenth);
        text_format(&name, ", over %" PRId64 ".%" PRId64 " s", tenths / TENTHS, tenths % TENTHS);
    }
    text_add(file, "\"name\":");
    json_add_string(file, text_string(&name));
    text_format(file, ",\"unit\":\"%s\"", is_known ? type->unit : "none");
    text_free(&name);
}

static void add_profile(struct text *file, struct writer *writer,
                        const struct thread_samples *thread)
{
    text_add(file, "{\"type\":\"sampled\",");
    add_names(file, writer->profile, thread);
    text_format(file, ",\"startValue\":0,\"endValue\":%" PRId64 ",\n", thread->total);
    add_samples(file, writer, thread);
    text_add(file, "}");
}

void format_speedscope(const struct profile *profile, struct text *file)
{
    struct threads threads = threads_of(profile);
    struct writer writer = {.profile = profile,
                            .stack_numbers = calloc(profile->stacks.count + 1, sizeof(uint32_t))};
    file->failed |= threads.failed || !writer.stack_numbers;
    for (uint32_t i = 0; i < profile->stacks.count && !file->failed; i++)
        file->failed = !merge_stack(&writer, i);
    text_add(file, "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"jitunwind " JITUNWIND_VERSION
                   "\",\n\"shared\":{\"frames\":[");
    add_frames(file, &writer);
    text_add(file, "]},\n\"profiles\":[");
    for (size_t i = 0; i < threads.count && !file->failed; i++) {
        text_add(file, i ? ",\n" : "");
        add_profile(file, &writer, &threads.items[i]);
    }
    if (threads.count == 0)
        add_profile(file, &writer, &NO_THREAD);
    text_add(file, "]}\n");
    intern_free(&writer.frames);
    intern_free(&writer.lines);
    intern_free(&writer.stacks);
    free(writer.stack_numbers);
    threads_free(&threads);
}
