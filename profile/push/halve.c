#include "profile/push/halve.h"

#include "profile/formats/gzip.h"
#include "profile/push/push.h"

#include <pprof.pb-c.h>
#include <stdlib.h>

/* Which entries of the tables a half needs, by id or number. We wrote the profile ourselves, so
 * every entry that it refers to exists. */
struct used {
    bool *locations;
    bool *functions;
    bool *spare_strings; /* those that only the other half needs */
};

static void mark_sample(const Pprof__Sample *sample, const struct used *used, bool is_kept)
{
    for (size_t i = 0; i < sample->n_location_id; i++)
        used->locations[sample->location_id[i]] = is_kept;
    for (size_t i = 0; i < sample->n_label; i++)
        used->spare_strings[sample->label[i]->str] = !is_kept;
}

static void mark_function(const Pprof__Function *function, const struct used *used, bool is_kept)
{
    used->spare_strings[function->name] = !is_kept;
    used->spare_strings[function->system_name] = !is_kept;
    used->spare_strings[function->filename] = !is_kept;
}

/* A label's value may also be the name of a type, a file or another label. */
static void keep_other_strings(const Pprof__Profile *profile, bool *spare)
{
    for (size_t i = 0; i < profile->n_sample_type; i++)
        spare[profile->sample_type[i]->type] = spare[profile->sample_type[i]->unit] = false;
    spare[profile->period_type->type] = spare[profile->period_type->unit] = false;
    for (size_t i = 0; i < profile->n_mapping; i++)
        spare[profile->mapping[i]->filename] = spare[profile->mapping[i]->build_id] = false;
    for (size_t i = 0; i < profile->n_sample; i++) {
        for (size_t label = 0; label < profile->sample[i]->n_label; label++)
            spare[profile->sample[i]->label[label]->key] = false;
    }
}

/* The half's tables have room for all of the whole's. Strings keep their numbers. */
static void fill_tables(const Pprof__Profile *whole, Pprof__Profile *half, const struct used *used)
{
    for (size_t i = 0; i < whole->n_function; i++)
        mark_function(whole->function[i], used, false);
    for (size_t i = 0; i < whole->n_sample; i++)
        mark_sample(whole->sample[i], used, false);
    for (size_t i = 0; i < half->n_sample; i++)
        mark_sample(half->sample[i], used, true);
    for (size_t i = 0; i < whole->n_location; i++) {
        if (!used->locations[whole->location[i]->id])
            continue;
        half->location[half->n_location++] = whole->location[i];
        for (size_t line = 0; line < whole->location[i]->n_line; line++)
            used->functions[whole->location[i]->line[line]->function_id] = true;
    }
    for (size_t i = 0; i < whole->n_function; i++) {
        if (!used->functions[whole->function[i]->id])
            continue;
        half->function[half->n_function++] = whole->function[i];
        mark_function(whole->function[i], used, true);
    }
    keep_other_strings(half, used->spare_strings);
    for (size_t i = 0; i < whole->n_string_table; i++)
        half->string_table[i] = used->spare_strings[i] ? "" : whole->string_table[i];
}

static void write_half(const Pprof__Profile *whole, size_t first, size_t count, struct text *pprof)
{
    uint64_t ids = 1;
    for (size_t i = 0; i < whole->n_location; i++)
        ids = whole->location[i]->id >= ids ? whole->location[i]->id + 1 : ids;
    for (size_t i = 0; i < whole->n_function; i++)
        ids = whole->function[i]->id >= ids ? whole->function[i]->id + 1 : ids;
    bool *marks = calloc(2 * ids + whole->n_string_table, sizeof *marks);
    void **tables =
        calloc(whole->n_location + whole->n_function + whole->n_string_table + 1, sizeof *tables);
    struct gzip gzip;
    gzip_start(&gzip, pprof);
    pprof->failed |= !marks || !tables;
    if (marks && tables) {
        Pprof__Profile half = *whole;
        half.sample += first;
        half.n_sample = count;
        half.location = (Pprof__Location **)tables;
        half.function = (Pprof__Function **)tables + whole->n_location;
        half.string_table = (char **)tables + whole->n_location + whole->n_function;
        half.n_location = half.n_function = 0;
        fill_tables(whole, &half, &(struct used){marks, marks + ids, marks + 2 * ids});
        pprof__profile__pack_to_buffer(&half, &gzip.buffer);
    }
    gzip_finish(&gzip);
    free(marks);
    free(tables);
}

bool halve_request(const struct text *body, struct text halves[2])
{
    struct text plain = {0};
    Push__Request *request = push__request__unpack(NULL, body->length, (uint8_t *)body->bytes);
    if (!request)
        return false;
    const Push__Series *series = request->series[0];
    const ProtobufCBinaryData packed = series->samples[0]->raw_profile;
    Pprof__Profile *whole = gzip_expand(packed.data, packed.len, SIZE_MAX, &plain)
                                ? pprof__profile__unpack(NULL, plain.length, (uint8_t *)plain.bytes)
                                : NULL;
    bool is_halved = whole && whole->n_sample > 1;
    for (size_t i = 0; is_halved && i < 2; i++) {
        struct text pprof = {0};
        write_half(whole, i * (whole->n_sample / 2), (whole->n_sample + i) / 2, &pprof);
        push_wrap(series->labels, series->n_labels, &pprof, &halves[i]);
        is_halved = !halves[i].failed;
        text_free(&pprof);
    }
    if (whole)
        pprof__profile__free_unpacked(whole, NULL);
    push__request__free_unpacked(request, NULL);
    text_free(&plain);
    return is_halved;
}
