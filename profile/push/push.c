#include "profile/push/push.h"

#include "base/log.h"
#include "base/random.h"
#include "profile/formats/pprof.h"
#include "profile/model/labels.h"

#include <jitunwind.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SAMPLES = 16000, MOST_DEPTH = 1000, MOST_SERIES_LABELS = 30, MOST_BYTES = 1 << 20 };

static unsigned random_bits(unsigned count)
{
    return (unsigned)(random_fraction() * (double)(UINT64_C(1) << count));
}

static void add_uuid(struct text *id)
{
    text_format(id, "%08x-%04x-4%03x-8%03x-%04x%08x", random_bits(32), random_bits(16),
                random_bits(12), random_bits(12), random_bits(16), random_bits(32));
}

void push_wrap(Push__LabelPair **labels, size_t count, const struct text *pprof, struct text *body)
{
    Push__RawSample sample = PUSH__RAW_SAMPLE__INIT;
    Push__Series series = PUSH__SERIES__INIT;
    Push__Request request = PUSH__REQUEST__INIT;
    struct text id = {0};
    add_uuid(&id);
    sample.id = (char *)text_string(&id);
    sample.raw_profile = (ProtobufCBinaryData){pprof->length, (uint8_t *)pprof->bytes};
    series.n_labels = count;
    series.labels = labels;
    series.n_samples = 1;
    series.samples = (Push__RawSample *[]){&sample};
    request.n_series = 1;
    request.series = (Push__Series *[]){&series};
    body->length = body->capacity = push__request__get_packed_size(&request);
    body->bytes = malloc(body->length);
    body->failed = !body->bytes || pprof->failed;
    if (!body->failed)
        push__request__pack(&request, (uint8_t *)body->bytes);
    text_free(&id);
}

static size_t list_pairs(const struct text *labels, Push__LabelPair *pairs,
                         Push__LabelPair **pointers)
{
    size_t count = 0;
    for (struct label label = {0};
         count < MOST_SERIES_LABELS && label_next(labels->bytes, labels->length, &label); count++) {
        pointers[count] = &pairs[count];
        push__label_pair__init(&pairs[count]);
        pairs[count].name = (char *)label.name;
        pairs[count].value = (char *)label.value;
    }
    return count;
}

/* Returns the most labels that the server would move from one of the samples to its series. */
static size_t most_sample_labels(const struct profile *profile, const struct text *series)
{
    size_t most = 0;
    for (uint32_t i = 0; i < profile->label_sets.count; i++) {
        const struct interned *set = &profile->label_sets.entries[i];
        size_t count = 0;
        for (struct label label = {0}; label_next(set->key, set->size, &label);)
            count += strcmp(label.name, "span_id") != 0 && strcmp(label.name, "trace_id") != 0 &&
                     !labels_have_alike(series->bytes, series->length, label.name);
        most = count > most ? count : most;
    }
    return most;
}

static void add_optional(const struct profile *profile, struct text *series,
                         const struct text *optional)
{
    size_t count = most_sample_labels(profile, series);
    for (struct label label = {0}; label_next(series->bytes, series->length, &label);)
        count++;
    for (struct label label = {0}; label_next(optional->bytes, optional->length, &label);) {
        if (labels_have_alike(series->bytes, series->length, label.name))
            continue;
        if (++count <= MOST_SERIES_LABELS)
            labels_append(series, label.name, label.value);
        else
            LOG_ONCE(LOG_WARN, "a series has no room for more labels; leaving out %s", label.name);
    }
}

void push_profile(const struct profile *profile, struct text *series, const struct text *shared,
                  const struct text *optional, request_taker *take, void *argument)
{
    size_t fixed_size = series->length;
    text_add_bytes(series, shared->bytes, shared->length);
    add_optional(profile, series, optional);
    struct pprof_part part = {.most_stacks = MOST_SAMPLES,
                              .most_bytes = MOST_BYTES,
                              .most_depth = MOST_DEPTH,
                              .cut_root = catalog_incomplete(
                                  profile->catalog, jitunwind_end_name(JITUNWIND_END_TRUNCATED)),
                              .is_for_server = true,
                              .skipped = text_string(series) + fixed_size,
                              .skipped_size = series->length - fixed_size};
    Push__LabelPair pairs[MOST_SERIES_LABELS];
    Push__LabelPair *pointers[MOST_SERIES_LABELS];
    size_t count = list_pairs(series, pairs, pointers);
    for (bool failed = false; !failed && part.next_stack < profile->stacks.count;) {
        struct text pprof = {.failed = part.cut_root == 0 || series->failed};
        struct text body = {0};
        pprof_write_part(profile, &part, &pprof);
        push_wrap(pointers, count, &pprof, &body);
        text_free(&pprof);
        failed = body.failed;
        take(argument, &body);
    }
}
