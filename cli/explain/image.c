#include "cli/explain/image.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>

static int by_address(const void *left, const void *right)
{
    const struct image_function *a = left;
    const struct image_function *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    return a->is_debug_frame - b->is_debug_frame;
}

/* An ELF function is listed once for its FDE, which sorts first, and again for each of its symbols.
 * This leaves one entry for each distinct name, with the FDE's data. */
static void merge_entries(struct image *image)
{
    size_t kept = 0;
    const struct image_function *first = NULL;
    for (size_t i = 0; i < image->functions.count; i++) {
        struct image_function function = image->functions.items[i];
        if (first && first->address == function.address) {
            const char *last_name = image->names.bytes + image->functions.items[kept - 1].name;
            size_t name = function.name;
            function = *first;
            function.name = name;
            kept -= !*last_name || strcmp(last_name, image->names.bytes + function.name) == 0;
        }
        image->functions.items[kept] = function;
        first = &image->functions.items[kept++];
    }
    image->functions.count = kept;
}

const char *image_open(const struct text *file, struct image *image)
{
    const char *problem = "it is neither an ELF file, a ReadyToRun image nor a jitdump";
    *image = (struct image){0};
    text_add_bytes(&image->names, "", 1);
    if (strncmp(text_string(file), ELFMAG, SELFMAG) == 0)
        problem = image_read_elf(file, image);
    else if (strncmp(text_string(file), "MZ", strlen("MZ")) == 0)
        problem = image_read_ready_to_run(span_of(file), image);
    else if (strncmp(text_string(file), "DTiJ", strlen("DTiJ")) == 0)
        /* It is not sorted or merged, since a JIT may reuse an address. */
        return image_read_jitdump(span_of(file), image);
    if (problem)
        return problem;
    if (image->functions.failed || image->names.failed)
        return "out of memory";
    if (image->functions.count == 0)
        return "it has no functions with code, or is cut short";
    vector_sort(&image->functions, by_address);
    merge_entries(image);
    return NULL;
}

void image_free(struct image *image)
{
    vector_free(&image->functions);
    text_free(&image->names);
    text_free(&image->inflated);
    vector_free(&image->sections);
}

/* The library scans all the unwind data that it is given on every query, so it is given only the
 * function's CIE and FDE. They are copied in the form of .eh_frame, from which an entry of
 * .debug_frame differs only in its second word. */
static void copy_frame(const struct image_function *function, struct text *storage)
{
    const struct span entries[] = {function->cie, function->info};
    const uint32_t second_words[] = {0, (uint32_t)(function->cie.size + sizeof(uint32_t))};
    for (size_t i = 0; i < 2; i++) {
        struct span rest = span_from(entries[i], 2 * sizeof(uint32_t));
        text_add_bytes(storage, entries[i].bytes, sizeof(uint32_t));
        text_add_bytes(storage, &second_words[i], sizeof(uint32_t));
        text_add_bytes(storage, rest.bytes, rest.size);
    }
}

struct jitunwind_method image_method(const struct image *image,
                                     const struct image_function *function, struct text *storage)
{
    struct jitunwind_method method = {.struct_size = sizeof method,
                                      .code = function->code.bytes,
                                      .code_size = function->code.size,
                                      .format = image->format,
                                      .info = function->info.bytes,
                                      .info_size = function->info.size,
                                      .info_address = function->info_address};
    if (function->cie.size > 0) {
        copy_frame(function, storage);
        method.info_address -= function->cie.size;
        method.info = storage->bytes;
        method.info_size = storage->length;
    }
    return method;
}

struct jitunwind_finding *image_check(const struct image *image,
                                      const struct image_function *function)
{
    struct text storage = {0};
    struct jitunwind_method method = image_method(image, function, &storage);
    const struct jitunwind_rule_query query = {sizeof query,      image->arch, &method,
                                               function->address, 0,           0};
    struct jitunwind_finding *findings = calloc(function->code.size, sizeof *findings);
    int error = findings ? jitunwind_check(&query, findings) : -ENOMEM;
    if (error && error != -ENOMEM) { /* the function has no readable unwind data */
        method.format = JITUNWIND_ANALYZE;
        error = jitunwind_check(&query, findings);
    }
    for (size_t i = 0; !error && image->has_own_convention && i < function->code.size; i++) {
        if (findings[i].verdict == JITUNWIND_CONFLICT_REGISTER)
            findings[i].verdict = JITUNWIND_RULE_HOLDS;
    }
    text_free(&storage);
    if (error == -ENOMEM)
        free(findings);
    return error == -ENOMEM ? NULL : findings;
}
