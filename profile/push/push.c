#include "profile/push/push.h"

#include "agent/outputs/ancestors.h"
#include "agent/outputs/sender.h"
#include "agent/runtimes/clr/runtime.h"
#include "base/random.h"
#include "profile/formats/pprof.h"
#include "profile/model/labels.h"

#include <jitunwind.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 16000, MOST_DEPTH = 1000, MOST_SERIES_LABELS = 30, MOST_BYTES = 1 << 20 };

static bool has_parents_name;

void push_start(void)
{
    has_parents_name = lineage_inherited(
        getenv("JITUNWIND_SERVICE") ? "JITUNWIND_SERVICE" : "PYROSCOPE_APPLICATION_NAME");
}

static void add_service(struct text *labels, const struct settings *settings)
{
    struct text name = {0};
    text_add(&name, settings->service.length ? settings->service.bytes : runtime_application());
    if (settings->service.length && has_parents_name)
        text_format(&name, "/%s", runtime_application());
    text_add_bytes(labels, "service_name", sizeof "service_name");
    text_add_valid(labels, text_string(&name), LONGEST_LABEL_VALUE);
    text_add_bytes(labels, "", 1);
    labels->failed |= name.failed;
    text_free(&name);
}

static void add_series_labels(struct text *labels, const struct settings *settings,
                              const struct profile_type *type)
{
    labels_append(labels, "__name__", type->series);
    labels_append(labels, "__delta__", "false"); /* or allocations are taken as running totals */
    add_service(labels, settings);
    labels_append(labels, "spy_name", "dotnetspy");
    labels_append(labels, "otel.scope.name", "jitunwind");
    labels_append(labels, "otel.scope.version", JITUNWIND_VERSION);
    labels_append(labels, "process.runtime.name", ".NET");
    labels_append(labels, "process.runtime.version", runtime_version());
    text_add_bytes(labels, settings->labels.bytes, settings->labels.length);
}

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

void push_profile(const struct settings *settings, const struct profile *profile)
{
    struct text labels = {0};
    struct pprof_part part = {.most_stacks = MOST_SAMPLES,
                              .most_bytes = MOST_BYTES,
                              .most_depth = MOST_DEPTH,
                              .cut_root = catalog_incomplete(
                                  profile->catalog, jitunwind_end_name(JITUNWIND_END_TRUNCATED)),
                              .is_for_server = true,
                              .skipped = settings->labels.bytes,
                              .skipped_size = settings->labels.length};
    Push__LabelPair pairs[MOST_SERIES_LABELS];
    Push__LabelPair *pointers[MOST_SERIES_LABELS];
    add_series_labels(&labels, settings, profile->type);
    size_t count = list_pairs(&labels, pairs, pointers);
    for (bool failed = false; !failed && part.next_stack < profile->stacks.count;) {
        struct text pprof = {.failed = part.cut_root == 0 || labels.failed};
        struct text body = {0};
        pprof_write_part(profile, &part, &pprof);
        push_wrap(pointers, count, &pprof, &body);
        text_free(&pprof);
        failed = body.failed;
        sender_take(&body);
    }
    text_free(&labels);
}
