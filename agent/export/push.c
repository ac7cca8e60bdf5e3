#include "export/push.h"

#include "clr/runtime.h"
#include "export/pprof.h"
#include "export/sender.h"
#include "profile/labels.h"
#include "util/random.h"

#include <jitunwind.h>
#include <push.pb-c.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 16000, MOST_DEPTH = 1000, MOST_SERIES_LABELS = 30 };

static void add_service(struct text *labels, const struct settings *settings)
{
    const char *name = settings->service.length ? settings->service.bytes : runtime_application();
    text_add_bytes(labels, "service_name", sizeof "service_name");
    text_add_valid(labels, name, LONGEST_LABEL_VALUE);
    text_add_bytes(labels, "", 1);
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

static void wrap(const struct text *labels, const struct text *pprof, struct text *body)
{
    Push__LabelPair pairs[MOST_SERIES_LABELS];
    Push__LabelPair *pointers[MOST_SERIES_LABELS];
    Push__RawSample sample = PUSH__RAW_SAMPLE__INIT;
    Push__Series series = PUSH__SERIES__INIT;
    Push__Request request = PUSH__REQUEST__INIT;
    struct text id = {0};
    for (struct label label = {0};
         series.n_labels < MOST_SERIES_LABELS && label_next(labels->bytes, labels->length, &label);
         series.n_labels++) {
        Push__LabelPair *pair = pointers[series.n_labels] = &pairs[series.n_labels];
        push__label_pair__init(pair);
        pair->name = (char *)label.name;
        pair->value = (char *)label.value;
    }
    add_uuid(&id);
    sample.id = (char *)text_string(&id);
    sample.raw_profile = (ProtobufCBinaryData){pprof->length, (uint8_t *)pprof->bytes};
    series.labels = pointers;
    series.n_samples = 1;
    series.samples = (Push__RawSample *[]){&sample};
    request.n_series = 1;
    request.series = (Push__Series *[]){&series};
    body->length = body->capacity = push__request__get_packed_size(&request);
    body->bytes = malloc(body->length);
    body->failed = !body->bytes || labels->failed || pprof->failed;
    if (!body->failed)
        push__request__pack(&request, (uint8_t *)body->bytes);
    text_free(&id);
}

void push_profile(const struct settings *settings, const struct profile *profile)
{
    struct text labels = {0};
    struct pprof_part part = {.most_stacks = MOST_SAMPLES,
                              .most_bytes = sender_most_bytes(),
                              .most_depth = MOST_DEPTH,
                              .cut_root = catalog_incomplete(
                                  profile->catalog, jitunwind_end_name(JITUNWIND_END_TRUNCATED)),
                              .is_for_server = true,
                              .skipped = settings->labels.bytes,
                              .skipped_size = settings->labels.length};
    add_series_labels(&labels, settings, profile->type);
    for (bool failed = false; !failed && part.next_stack < profile->stacks.count;) {
        struct text pprof = {.failed = part.cut_root == 0};
        struct text body = {0};
        pprof_write_part(profile, &part, &pprof);
        wrap(&labels, &pprof, &body);
        text_free(&pprof);
        failed = body.failed;
        sender_take(&body);
    }
    text_free(&labels);
}
