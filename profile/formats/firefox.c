/* Writes the Firefox Profiler's processed format. Its definition is src/types/profile.ts in
 * firefox-devtools/profiler. The viewer upgrades a file of an older version, so ours is fixed.
 * Times are milliseconds from the profile's start. */
#include "profile/formats/formats.h"

#include "base/clock.h"
#include "profile/formats/firefox_tables.h"
#include "profile/formats/gzip.h"
#include "profile/formats/json.h"
#include "profile/formats/threads.h"
#include "profile/model/comments.h"
#include "profile/model/labels.h"

#include <inttypes.h>
#include <string.h>

#define VERSIONS "\"version\":36,\"preprocessedProfileVersion\":70"
#define INTERVAL_PHASE "1"
#define DEFAULT_INTERVAL (10 * MILLISECOND)

enum { MILLISECOND_DECIMALS = 6, MOST_VISIBLE_THREADS = 20, NO_STACK = -1 };

/* One of the viewer's samples, which are instants. */
struct point {
    int64_t time;
    int64_t weight;
    int32_t stack; /* a row of the stack table, or NO_STACK */
};

struct marker {
    int64_t start;
    int64_t end;
    const struct pause *pause; /* if it is NULL, the marker shows the labels of a stack */
    uint32_t stack;
};

struct points VECTOR(struct point);
struct markers VECTOR(struct marker);

struct weight_type {
    const char *unit; /* ours */
    const char *name; /* the viewer's */
    unsigned decimals;
};

struct writer {
    const struct profile *profile;
    struct text json;
    struct firefox_tables tables;
    int32_t *stack_rows; /* for each of the profile's stacks */
    struct weight_type weight;
    bool is_cpu_time; /* with times, so that the viewer can draw each thread's use of the CPU */
    int64_t interval;
    int64_t step; /* the length of the pieces into which a long sample is cut */
    size_t track_count;
};

static struct weight_type weight_type_of(const struct profile *profile)
{
    static const struct weight_type types[] = {{"nanoseconds", "tracing-ms", 6},
                                               {"microseconds", "tracing-ms", 3},
                                               {"milliseconds", "tracing-ms", 0},
                                               {"bytes", "bytes", 0}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(types[i].unit, shown_type(profile)->unit) == 0)
            return types[i];
    }
    return (struct weight_type){"", "samples", 0};
}

static int64_t interval_of(const struct profile *profile)
{
    bool is_periodic = strcmp(profile->type->period.unit, "nanoseconds") == 0 &&
                       profile->period >= MILLISECOND / 10 && profile->period <= SECOND;
    return is_periodic ? profile->period : DEFAULT_INTERVAL;
}

/* The step is the interval, unless that would add too many samples. */
static int64_t step_of(const struct profile *profile, int64_t interval)
{
    const double longest = 0x1p62;
    double length = 0;
    for (size_t i = 0; i < profile_sample_count(profile); i++)
        length += (double)profile_sample(profile, i).when.length;
    double step = length / MOST_EXTRA_TIMES;
    return step > (double)interval ? (int64_t)(step < longest ? step : longest) : interval;
}

/* A sample with a length is cut into pieces, so that selecting a range gives its share. */
static void add_pieces(const struct writer *writer, const struct timeline_entry *sample,
                       struct points *points)
{
    int64_t start = profile_elapsed(writer->profile, sample->when.start);
    int64_t weight = sample_weight(writer->profile, sample);
    int64_t count = sample->when.length / writer->step + 1;
    count = weight > 0 && weight < count ? weight : count;
    for (int64_t i = 0; i < count; i++)
        vector_add(points, (struct point){start + i * (sample->when.length / count),
                                          weight / count + (i < weight % count),
                                          writer->stack_rows[sample->stack]});
}

static int earliest_first(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    return a->time != b->time ? (a->time > b->time ? 1 : -1) : a->stack - b->stack;
}

/* The viewer draws a stack until the next sample. So a sample with no stack starts each gap. */
static void mark_gaps(const struct writer *writer, struct points *points)
{
    for (size_t i = 0, count = points->count; i < count; i++) {
        int64_t end = points->items[i].time + writer->step;
        if (i + 1 < count && points->items[i + 1].time - end > writer->step)
            vector_add(points, (struct point){end, 0, NO_STACK});
    }
    vector_sort(points, earliest_first);
}

/* Samples that have no times are laid out one after another. */
static struct points points_of(const struct writer *writer, const struct thread_samples *thread)
{
    struct points points = {0};
    bool has_times = profile_has_times(writer->profile);
    for (size_t i = 0; i < thread->samples.count; i++) {
        const struct timeline_entry *sample = &thread->samples.items[i];
        if (has_times)
            add_pieces(writer, sample, &points);
        else
            vector_add(&points, (struct point){(int64_t)i * writer->interval,
                                               sample_weight(writer->profile, sample),
                                               writer->stack_rows[sample->stack]});
    }
    vector_sort(&points, earliest_first);
    mark_gaps(writer, &points);
    return points;
}

static void add_decimal(struct text *json, bool is_first, int64_t number, unsigned decimals)
{
    text_add(json, is_first ? "" : ",");
    json_add_decimal(json, number, decimals);
}

static void add_samples(struct writer *writer, const struct points *points)
{
    struct text *json = &writer->json;
    text_add(json, "\"samples\":{\"stack\":[");
    for (size_t i = 0; i < points->count; i++) {
        if (points->items[i].stack == NO_STACK)
            text_add(json, i ? ",null" : "null");
        else
            json_add_item(json, i == 0, points->items[i].stack);
    }
    text_add(json, "],\n\"time\":[");
    for (size_t i = 0; i < points->count; i++)
        add_decimal(json, i == 0, points->items[i].time, MILLISECOND_DECIMALS);
    if (writer->is_cpu_time) {
        text_add(json, "],\n\"threadCPUDelta\":[");
        for (size_t i = 0; i < points->count; i++)
            json_add_item(json, i == 0, points->items[i].weight);
    }
    text_add(json, "],\n\"weight\":[");
    for (size_t i = 0; i < points->count; i++)
        add_decimal(json, i == 0, points->items[i].weight, writer->weight.decimals);
    text_format(json, "],\n\"weightType\":\"%s\",\"length\":%zu},\n", writer->weight.name,
                points->count);
}

/* Appends the labels of a stack that its thread's track does not already show. */
static void describe_labels(struct text *text, const struct profile *profile, uint32_t number)
{
    const struct stack stack = profile_stack(profile, number);
    for (struct label label = {0}; label_next(stack.labels, stack.labels_size, &label);) {
        if (!is_thread_label(label.name))
            text_format(text, "%s%s=%s", text->length ? ", " : "", label.name, label.value);
    }
}

/* The format's samples have no labels. So each run of samples with the same labels, such as those
 * of one request, becomes a marker. */
static struct markers label_markers(const struct writer *writer,
                                    const struct thread_samples *thread)
{
    const struct profile *profile = writer->profile;
    struct markers markers = {0};
    struct text labels = {0};
    const char *previous = NULL; /* a profile stores equal lists of labels once */
    for (size_t i = 0; profile_has_times(profile) && i < thread->samples.count; i++) {
        const struct timeline_entry *sample = &thread->samples.items[i];
        const char *list = profile_stack(profile, sample->stack).labels;
        int64_t start = profile_elapsed(profile, sample->when.start);
        int64_t end = start + sample->when.length;
        struct marker *last = markers.count ? &markers.items[markers.count - 1] : NULL;
        if (list != previous) {
            text_truncate(&labels, 0);
            describe_labels(&labels, profile, sample->stack);
        }
        if (labels.length > 0 && list == previous && last &&
            start - last->end <= 2 * writer->interval)
            last->end = end > last->end ? end : last->end;
        else if (labels.length > 0)
            vector_add(&markers, (struct marker){start, end, NULL, sample->stack});
        previous = list;
    }
    markers.failed |= labels.failed;
    text_free(&labels);
    return markers;
}

static void add_marker_data(struct writer *writer, const struct marker *marker)
{
    struct text *json = &writer->json;
    struct text labels = {0};
    if (marker->pause) {
        text_format(
            json, "{\"type\":\"GCPause\",\"count\":%" PRIu32 ",\"paused\":", marker->pause->count);
        json_add_decimal(json, marker->pause->nanoseconds, MILLISECOND_DECIMALS);
    } else {
        describe_labels(&labels, writer->profile, marker->stack);
        text_add(json, "{\"type\":\"Labels\",\"labels\":");
        json_add_string(json, text_string(&labels));
    }
    text_add(json, "}");
    json->failed |= labels.failed;
    text_free(&labels);
}

static void add_markers(struct writer *writer, const struct markers *markers)
{
    struct text *json = &writer->json;
    text_add(json, "\"markers\":{\"name\":[");
    for (size_t i = 0; i < markers->count; i++) {
        const char *name = markers->items[i].pause ? "GC pause" : "Labels";
        json_add_item(json, i == 0, firefox_string(&writer->tables, name));
    }
    text_add(json, "],\n\"category\":[");
    for (size_t i = 0; i < markers->count; i++)
        json_add_item(json, i == 0, markers->items[i].pause ? CATEGORY_GC : CATEGORY_OTHER);
    text_add(json, "],\n\"startTime\":[");
    for (size_t i = 0; i < markers->count; i++)
        add_decimal(json, i == 0, markers->items[i].start, MILLISECOND_DECIMALS);
    text_add(json, "],\n\"endTime\":[");
    for (size_t i = 0; i < markers->count; i++)
        add_decimal(json, i == 0, markers->items[i].end, MILLISECOND_DECIMALS);
    text_add(json, "],\n\"data\":[");
    for (size_t i = 0; i < markers->count; i++) {
        text_add(json, i ? ",\n" : "");
        add_marker_data(writer, &markers->items[i]);
    }
    text_add(json, "],\n");
    firefox_add_constant(json, "phase", INTERVAL_PHASE, markers->count);
    text_format(json, "\"length\":%zu}", markers->count);
}

static void add_member(struct text *json, const char *name, const char *value)
{
    text_format(json, "\"%s\":", name);
    json_add_string(json, value);
    text_add(json, ",");
}

/* The viewer needs an id for each track, so one that is no thread gets its index. */
static void add_track(struct writer *writer, const struct thread_samples *thread,
                      const struct markers *markers)
{
    struct text *json = &writer->json;
    struct points points = points_of(writer, thread);
    bool is_main = *thread->id && strcmp(thread->id, thread->pid) == 0;
    const char *name = *thread->id ? "Thread" : "Unknown thread";
    text_add(json, writer->track_count ? ",\n{" : "\n{");
    add_member(json, "name", *thread->name ? thread->name : name);
    add_member(json, "pid", *thread->pid ? thread->pid : "0");
    if (*thread->process_name)
        add_member(json, "processName", thread->process_name);
    if (*thread->id)
        add_member(json, "tid", thread->id);
    else
        text_format(json, "\"tid\":\"track-%zu\",", writer->track_count);
    text_format(json,
                "\"isMainThread\":%s,\"processType\":\"default\",\"processStartupTime\":0,"
                "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
                "\"pausedRanges\":[],\"showMarkersInTimeline\":true,\n",
                is_main ? "true" : "false");
    add_samples(writer, &points);
    add_markers(writer, markers);
    text_add(json, "}");
    json->failed |= points.failed || markers->failed;
    writer->track_count++;
    vector_free(&points);
}

static void add_pause_track(struct writer *writer, const struct threads *threads, int32_t pid,
                            const struct markers *markers)
{
    struct text digits = {0};
    text_format(&digits, "%" PRId32, pid);
    struct thread_samples track = {
        .pid = text_string(&digits), .process_name = "", .id = "", .name = "GC pauses"};
    for (size_t i = 0; i < threads->count && !*track.process_name; i++) {
        if (strcmp(threads->items[i].pid, track.pid) == 0)
            track.process_name = threads->items[i].process_name;
    }
    add_track(writer, &track, markers);
    text_free(&digits);
}

/* A pause stops a whole process, so each process's pauses get a track of their own. */
static void add_pause_tracks(struct writer *writer, const struct threads *threads)
{
    struct pauses pauses = {0};
    struct markers markers = {0};
    pauses_add_between(&pauses, writer->profile->pauses, 0, INT64_MAX);
    pauses_sort(&pauses);
    for (size_t i = 0; i < pauses.count; i++) {
        const struct pause *pause = &pauses.items[i];
        int64_t start = profile_elapsed(writer->profile, pause->when.start);
        vector_add(&markers, (struct marker){start, start + pause->when.length, pause, 0});
        if (i + 1 == pauses.count || pauses.items[i + 1].pid != pause->pid) {
            add_pause_track(writer, threads, pause->pid, &markers);
            markers.count = 0;
        }
    }
    writer->json.failed |= pauses.failed;
    vector_free(&markers);
    vector_free(&pauses);
}

/* The viewer refuses a profile with no track. */
static void add_tracks(struct writer *writer, const struct threads *threads)
{
    for (size_t i = 0; i < threads->count; i++) {
        struct markers markers = label_markers(writer, &threads->items[i]);
        add_track(writer, &threads->items[i], &markers);
        vector_free(&markers);
    }
    if (profile_has_times(writer->profile) || threads->count == 0)
        add_pause_tracks(writer, threads);
    if (writer->track_count == 0)
        add_track(writer, &NO_THREAD, &(struct markers){0});
}

static void add_categories(struct text *json)
{
    static const char *const categories[CATEGORY_COUNT][2] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_MANAGED] = {"Managed", "blue"},
        [CATEGORY_NATIVE] = {"Native", "yellow"},
        [CATEGORY_GC] = {"Garbage collector", "orange"},
        [CATEGORY_JIT] = {"JIT compiler", "purple"}};
    text_add(json, "\"categories\":[");
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        text_format(json, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                    i ? "," : "", categories[i][0], categories[i][1]);
    text_add(json, "],\n");
}

static void add_marker_schema(struct text *json)
{
    text_add(json,
             "\"markerSchema\":[{\"name\":\"GCPause\","
             "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],\"fields\":["
             "{\"key\":\"count\",\"label\":\"Pauses\",\"format\":\"integer\"},"
             "{\"key\":\"paused\",\"label\":\"Time paused\",\"format\":\"duration\"}]},\n"
             "{\"name\":\"Labels\",\"display\":[\"marker-chart\",\"marker-table\"],"
             "\"chartLabel\":\"{marker.data.labels}\",\"tableLabel\":\"{marker.data.labels}\","
             "\"fields\":[{\"key\":\"labels\",\"label\":\"Labels\",\"format\":\"string\"}]}],\n");
}

/* The viewer shows these under the profile's information. */
static void add_notes(struct text *json, const struct profile *profile)
{
    struct text notes = {0};
    comments_add_limits(&notes);
    comments_add_facts(&notes, profile);
    comments_add_resolution(&notes, profile);
    if (!profile_has_times(profile))
        text_format(&notes, "The samples have no times, so their order means nothing%c", '\0');
    text_add(json, "\"extra\":[{\"label\":\"jitunwind\",\"entries\":[");
    for (size_t at = 0; at < notes.length; at += strlen(notes.bytes + at) + 1) {
        text_add(json, at ? ",{" : "{");
        add_member(json, "value", notes.bytes + at);
        text_add(json, "\"label\":\"Note\",\"format\":\"string\"}");
    }
    text_add(json, "]}],\n");
    text_free(&notes);
}

/* The busiest threads and the pauses are shown at first. The viewer has a menu for the rest. */
static void add_visible_tracks(struct writer *writer, size_t thread_count)
{
    text_add(&writer->json, "\"initialSelectedThreads\":[0],\"initialVisibleThreads\":[");
    for (size_t i = 0; i < writer->track_count; i++) {
        size_t rank = i < thread_count ? i : i - thread_count;
        if (rank < MOST_VISIBLE_THREADS)
            json_add_item(&writer->json, i == 0, (int64_t)i);
    }
    text_add(&writer->json, "],\n");
}

static void add_meta(struct writer *writer, size_t thread_count)
{
    const struct profile *profile = writer->profile;
    struct text *json = &writer->json;
    text_add(json, "{" VERSIONS ",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
                   "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
                   "\"sourceCodeIsNotOnSearchfox\":true,\"importedFrom\":\"jitunwind\",\n");
    add_member(json, "product", shown_type(profile)->name);
    if (writer->is_cpu_time)
        text_add(
            json,
            "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},");
    add_categories(json);
    add_marker_schema(json);
    add_notes(json, profile);
    add_visible_tracks(writer, thread_count);
    if (profile_has_times(profile) && profile->duration_nanoseconds > 0) {
        text_add(json, "\"profilingStartTime\":0,\"profilingEndTime\":");
        json_add_decimal(json, profile->duration_nanoseconds, MILLISECOND_DECIMALS);
        text_add(json, ",");
    }
    text_add(json, "\"interval\":");
    json_add_decimal(json, writer->interval, MILLISECOND_DECIMALS);
    text_format(json, ",\"startTime\":%" PRId64 "}", profile->start_nanoseconds / MILLISECOND);
}

void format_firefox(const struct profile *profile, struct text *file)
{
    struct threads threads = threads_of(profile);
    struct writer writer = {.profile = profile,
                            .stack_rows = calloc(profile->stacks.count + 1, sizeof(int32_t)),
                            .weight = weight_type_of(profile),
                            .interval = interval_of(profile)};
    struct gzip gzip;
    const struct value_type *type = shown_type(profile);
    writer.is_cpu_time = profile_has_times(profile) && strcmp(type->name, "cpu") == 0 &&
                         strcmp(type->unit, "nanoseconds") == 0;
    writer.step = step_of(profile, writer.interval);
    writer.json.failed = threads.failed || !writer.stack_rows;
    for (uint32_t i = 0; writer.stack_rows && i < profile->stacks.count; i++) {
        const struct stack stack = profile_stack(profile, i);
        writer.stack_rows[i] = firefox_stack(&writer.tables, profile->catalog, &stack);
    }
    text_add(&writer.json, "{\"libs\":[],\"threads\":[");
    if (writer.stack_rows)
        add_tracks(&writer, &threads);
    text_add(&writer.json, "],\n\"shared\":");
    firefox_add_tables(&writer.json, &writer.tables);
    text_add(&writer.json, ",\n\"meta\":");
    add_meta(&writer, threads.count);
    text_add(&writer.json, "}\n");

    file->failed |= writer.json.failed;
    gzip_start(&gzip, file);
    gzip.buffer.append(&gzip.buffer, writer.json.length, (const uint8_t *)writer.json.bytes);
    gzip_finish(&gzip);
    text_free(&writer.json);
    firefox_free_tables(&writer.tables);
    free(writer.stack_rows);
    threads_free(&threads);
}
