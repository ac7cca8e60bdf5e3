#include "command/explain/image.h"

#include <elf.h>
#include <stdlib.h>

static int by_address(const void *left, const void *right)
{
    const struct image_function *a = left;
    const struct image_function *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

/* An ELF function is listed by its FDE, which comes first, and again by each of its symbols. */
static void merge_entries(struct image *image)
{
    size_t kept = 0;
    const struct image_function *first = NULL;
    for (size_t i = 0; i < image_count(image); i++) {
        struct image_function function = *image_function(image, i);
        if (first && first->address == function.address) {
            const char *last_name = image->names.bytes + image_function(image, kept - 1)->name;
            size_t name = function.name;
            function = *first;
            function.name = name;
            kept -= !*last_name || strcmp(last_name, image->names.bytes + function.name) == 0;
        }
        *image_function(image, kept) = function;
        first = image_function(image, kept++);
    }
    text_truncate(&image->functions, kept * sizeof *first);
}

const char *image_open(const struct text *file, struct image *image)
{
    const char *fault = "it is neither an ELF file nor a ReadyToRun image";
    *image = (struct image){0};
    text_add_bytes(&image->names, "", 1);
    if (strncmp(text_string(file), ELFMAG, SELFMAG) == 0)
        fault = image_read_elf(file, image);
    else if (strncmp(text_string(file), "MZ", strlen("MZ")) == 0)
        fault = image_read_ready_to_run(span_of(file), image);
    if (fault)
        return fault;
    if (image->functions.failed || image->names.failed)
        return "out of memory";
    if (image_count(image) == 0)
        return "it has no functions with code, or is cut short";
    qsort(image->functions.bytes, image_count(image), sizeof(struct image_function), by_address);
    merge_entries(image);
    return NULL;
}

void image_free(struct image *image)
{
    text_free(&image->functions);
    text_free(&image->names);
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
    if (image->format == JITUNWIND_EH_FRAME && method.info) {
        method.info_address -= image_copy_frame(image, function->info, storage);
        method.info = storage->bytes;
        method.info_size = storage->length;
    }
    return method;
}
