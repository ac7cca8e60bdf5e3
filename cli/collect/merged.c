#include "cli/collect/merged.h"

#include "base/clock.h"
#include "profile/formats/pprof_reader.h"
#include "profile/model/labels.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 24, DECIMAL = 10, SNAPSHOT_ROOM = 4 };

struct source {
    struct merged *merged;
    size_t process;
    int64_t cpu_period; /* 0 for any other type of profile */
    const struct catalog *catalog;
};

void merged_start(struct merged *merged, const struct settings *settings)
{
    struct window_options options = settings_window_options(settings);
    options.labels = (struct text){0};
    *merged = (struct merged){0};
    window_start(&merged->window, options);
}

void merged_free(struct merged *merged)
{
    for (size_t i = 0; i < merged->processes.count; i++)
        text_free(&merged->processes.items[i].heap);
    vector_free(&merged->processes);
    span_names_free(&merged->span_names);
    window_free(&merged->window);
}

int merged_add_process(struct merged *merged, pid_t pid)
{
    const struct merged_process *earlier = pid ? merged_find(merged, pid) : NULL;
    struct merged_process process = {.pid = pid};
    if (earlier) /* it may have ended before it sent a window */
        process.cpu_covered_before =
            earlier->cpu_covered > 0 ? earlier->cpu_covered : earlier->cpu_covered_before;
    return vector_add(&merged->processes, process) ? (int)merged->processes.count - 1 : -1;
}

const struct merged_process *merged_find(const struct merged *merged, pid_t pid)
{
    for (size_t i = merged->processes.count; i-- > 0;) {
        if (merged->processes.items[i].pid == pid)
            return &merged->processes.items[i];
    }
    return NULL;
}

void merged_note_running(struct merged_process *process)
{
    const struct interval instant = {now(CLOCK_REALTIME), 0};
    process->seen = process->seen.start ? interval_join(process->seen, instant) : instant;
}

static void append_number(struct text *labels, const char *name, long number)
{
    char digits[LONGEST_NUMBER];
    (void)snprintf(digits, sizeof digits, "%ld", number);
    labels_append(labels, name, digits);
}

static void use_labels(struct stack *stack, const struct text *labels)
{
    stack->labels = labels->bytes;
    stack->labels_size = labels->length;
}

/* Returns how much of a CPU stack's time an earlier session has already accounted for. */
static double take_time_covered_before(const struct source *source, const struct stack *stack)
{
    double *before = &source->merged->processes.items[source->process].cpu_covered_before;
    int64_t *used = &source->merged->window.profiles[PROFILE_CPU].facts.cpu_used;
    if (*before <= 0 || stack->depth != 1)
        return 0;
    uint32_t name = catalog_location_name(source->catalog, stack->locations[0]);
    if (strcmp(catalog_text(source->catalog, name), unsampled_frame(UNSAMPLED_START_UP)) != 0)
        return 0;
    double taken = *before < stack->values[1] ? *before : stack->values[1];
    *before = 0;
    *used = taken < (double)*used ? *used - (int64_t)taken : 0;
    return taken;
}

/* Labels a stack with its process's index, since the process's name may not be known yet. It also
 * recomputes a CPU stack's sample count from its time: pprof rounds counts, and in a short window
 * many of them are fractions. */
static void number_process(void *argument, struct stack *stack, struct text *labels)
{
    const struct source *source = argument;
    append_number(labels, "", (long)source->process);
    text_add_bytes(labels, stack->labels, stack->labels_size);
    use_labels(stack, labels);
    if (source->cpu_period > 0) {
        source->merged->processes.items[source->process].cpu_covered += stack->values[1];
        stack->values[1] -= take_time_covered_before(source, stack);
        stack->values[0] = stack->values[1] / (double)source->cpu_period;
    }
}

static bool add_pprof(struct window *window, enum profile_kind kind, struct span pprof,
                      stack_editor *edit, struct source *source)
{
    struct saved_profile saved;
    bool is_read = saved_parse(pprof, NULL, &saved);
    source->cpu_period = kind == PROFILE_CPU ? saved.profile.period : 0;
    source->catalog = saved.profile.catalog;
    if (is_read)
        window_add_profile(window, kind, &saved.profile, edit, source);
    saved_free(&saved);
    return is_read;
}

/* A heap profile shows what is live now, so each one replaces the last. Other types add up. */
static bool take_profile(struct source source, enum profile_kind kind, struct span pprof)
{
    struct text *heap = &source.merged->processes.items[source.process].heap;
    if (!(source.merged->window.options.kinds & KIND_BIT(kind)))
        return true;
    if (kind != PROFILE_HEAP)
        return add_pprof(&source.merged->window, kind, pprof, number_process, &source);
    text_free(heap);
    text_add_bytes(heap, pprof.bytes, pprof.size);
    return true;
}

/* Rejects times that are negative, or so large that their sums could overflow. */
static bool is_sane(const struct profile_facts *facts)
{
    const uint64_t most = UINT64_C(1) << 52;
    return (uint64_t)facts->cpu_used < most && (uint64_t)facts->cpu_paused < most;
}

static bool take_status(struct source source, struct span content)
{
    struct merged_process *process = &source.merged->processes.items[source.process];
    struct window_status status;
    if (content.size != sizeof status)
        return false;
    memcpy(&status, content.bytes, sizeof status);
    if (memcmp(status.protocol, STREAM_PROTOCOL, sizeof STREAM_PROTOCOL) != 0)
        return false;
    memcpy(process->name, status.process_name, sizeof process->name - 1);
    merged_note_running(process);
    process->pid = process->pid ? process->pid : (pid_t)status.pid;
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        struct profile *profile = &source.merged->window.profiles[kind];
        if (!is_sane(&status.facts[kind]) || !is_sane(&profile->facts))
            return false;
        profile_add_facts(profile, &status.facts[kind]);
    }
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        limits_count(limit, status.limits[limit]);
    process->cpu_covered += (double)status.facts[PROFILE_CPU].cpu_paused;
    source.merged->kinds_taken |= (unsigned)status.kinds;
    source.merged->has_started = true;
    return true;
}

static void apply_span_names(struct merged *merged)
{
    span_names_apply(&merged->span_names, merged->window.profiles, PROFILE_KINDS);
    span_names_free(&merged->span_names);
}

static bool take_span_names(struct merged *merged, struct span list)
{
    for (struct label span = {0}; label_next((const char *)list.bytes, list.size, &span);) {
        if (span_names_add(&merged->span_names, span.name, span.value))
            continue;
        apply_span_names(merged);
        span_names_add(&merged->span_names, span.name, span.value);
    }
    return true;
}

/* Rejects times that are negative, or so large that their sums could overflow. */
static bool is_sane_pause(const struct pause *pause)
{
    const uint64_t latest = UINT64_C(1) << 62;
    const uint64_t longest = UINT64_C(1) << 50;
    return (uint64_t)pause->when.start < latest && (uint64_t)pause->when.length < longest &&
           (uint64_t)pause->nanoseconds <= (uint64_t)pause->when.length;
}

static bool take_pauses(struct source source, struct span content)
{
    struct pause pause;
    for (; content.size >= sizeof pause; content = span_from(content, sizeof pause)) {
        memcpy(&pause, content.bytes, sizeof pause);
        if (!is_sane_pause(&pause))
            return false;
        pause.pid = source.merged->processes.items[source.process].pid;
        pauses_append(&source.merged->window.pauses, pause);
    }
    return content.size == 0;
}

static bool take_message(struct source source, uint32_t kind, struct span content)
{
    switch (kind) {
    case MESSAGE_STATUS:
        return take_status(source, content);
    case MESSAGE_SPAN_NAMES:
        return take_span_names(source.merged, content);
    case MESSAGE_PAUSES:
        return take_pauses(source, content);
    default:
        return take_profile(source, kind - MESSAGE_PROFILE, content);
    }
}

bool merged_take(struct merged *merged, size_t process, struct span *bytes)
{
    const struct source source = {.merged = merged, .process = process};
    struct message_header header;
    while (bytes->size >= sizeof header) {
        memcpy(&header, bytes->bytes, sizeof header);
        if (header.kind >= MESSAGE_PROFILE + PROFILE_KINDS || header.size > LARGEST_STREAM_MESSAGE)
            return false;
        if (header.size > bytes->size - sizeof header)
            break;
        struct span content = span_part(*bytes, sizeof header, header.size);
        *bytes = span_from(*bytes, sizeof header + header.size);
        if (!take_message(source, header.kind, content))
            return false;
    }
    return true;
}

/* Appends the labels pid and process_name, unless the application has set them itself. */
static void add_process_labels(struct text *labels, const struct merged_process *process)
{
    if (!labels_find(labels->bytes, labels->length, "pid"))
        append_number(labels, "pid", process->pid);
    if (!labels_find(labels->bytes, labels->length, "process_name") && *process->name)
        labels_append(labels, "process_name", process->name);
}

static void label_with_source(void *argument, struct stack *stack, struct text *labels)
{
    const struct source *source = argument;
    text_add_bytes(labels, stack->labels, stack->labels_size);
    add_process_labels(labels, &source->merged->processes.items[source->process]);
    use_labels(stack, labels);
}

/* Replaces the label that number_process added with the process's real labels. */
static void label_with_number(void *argument, struct stack *stack, struct text *labels)
{
    struct label first = {0};
    if (!label_next(stack->labels, stack->labels_size, &first))
        return;
    struct source source = {.merged = argument, .process = strtoul(first.value, NULL, DECIMAL)};
    stack->labels += first.next;
    stack->labels_size -= first.next;
    label_with_source(&source, stack, labels);
}

static int64_t clamp(int64_t time, int64_t earliest, int64_t latest)
{
    return time < earliest ? earliest : time > latest ? latest : time;
}

/* A wait may have begun before the profile did. It keeps its whole value, so that the range from
 * the start to the end has the profile's total. */
static void keep_times_within(struct profile *profile)
{
    int64_t start = profile->start_nanoseconds;
    int64_t last = start + profile->duration_nanoseconds - 1;
    for (size_t i = 0; i < profile->timeline.entries.count; i++) {
        struct interval *when = &profile->timeline.entries.items[i].when;
        int64_t end = clamp(interval_end(*when), start, last);
        when->start = clamp(when->start, start, last);
        when->length = end - when->start;
    }
}

void merged_snapshot(struct merged *merged, struct snapshot *snapshot)
{
    struct window *window = &snapshot->window;
    apply_span_names(merged);
    struct window_options options = merged->window.options;
    options.most_bytes *= SNAPSHOT_ROOM; /* the process labels make the copy larger */
    window_start(window, options);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++) {
        const struct profile *profile = &merged->window.profiles[kind];
        window->profiles[kind].start_nanoseconds = profile->start_nanoseconds;
        window_add_profile(window, kind, profile, label_with_number, merged);
        profile_add_facts(&window->profiles[kind], &profile->facts);
    }
    for (size_t i = 0; i < merged->processes.count; i++)
        add_pprof(window, PROFILE_HEAP, span_of(&merged->processes.items[i].heap),
                  label_with_source, &(struct source){.merged = merged, .process = i});
    window_close(window);
    for (enum profile_kind kind = 0; kind < PROFILE_KINDS; kind++)
        keep_times_within(&window->profiles[kind]);
    pauses_add_between(&window->pauses, &merged->window.pauses,
                       window->profiles[PROFILE_CPU].start_nanoseconds, INT64_MAX);
}

void snapshot_add_unsampled(struct snapshot *snapshot, const struct merged_process *process,
                            enum unsampled_cause cause, double nanoseconds)
{
    struct window *window = &snapshot->window;
    struct text labels = {0};
    if (nanoseconds < 1)
        return;
    uint32_t location = catalog_location(&window->catalog, 0, 0, unsampled_frame(cause), "");
    if (process)
        add_process_labels(&labels, process);
    const struct stack stack = {
        &location,
        location != 0,
        labels.bytes,
        labels.length,
        {nanoseconds / (double)window->profiles[PROFILE_CPU].period, nanoseconds}};
    struct interval when = process ? process->seen : (struct interval){0};
    if (cause == UNSAMPLED_END)
        when = (struct interval){interval_end(when), 0};
    window_add_during(window, PROFILE_CPU, &stack, when);
    text_free(&labels);
}
