/* Fuzzes the command's readers of ELF files, ReadyToRun images and jitdumps, and the checker. */
#include "fuzz.h"

#include "cli/dotnet/platform.h"
#include "cli/explain/image.h"

enum { MOST_FUNCTIONS = 4 };

static bool lies_in(struct span part, struct span whole)
{
    return part.size == 0 ||
           (part.bytes >= whole.bytes && part.bytes + part.size <= whole.bytes + whole.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text file = {calloc(size + 1, 1), size, size + 1, false};
    struct image image;
    memcpy(file.bytes, data, size);
    require(platform_of_elf((struct span){data, size}).libc <= LIBC_MUSL);
    const char *problem = image_open(&file, &image);
    for (size_t i = 0; !problem && i < image.functions.count; i++) {
        const struct image_function *function = &image.functions.items[i];
        struct text storage = {0};
        require(function->code.size > 0 && lies_in(function->code, span_of(&file)) &&
                (lies_in(function->info, span_of(&file)) ||
                 lies_in(function->info, span_of(&image.inflated))) &&
                function->name < image.names.length);
        if (i < MOST_FUNCTIONS) {
            ask_rules(image.arch, image_method(&image, function, &storage));
            free(image_check(&image, function));
        }
        text_free(&storage);
    }
    image_free(&image);
    text_free(&file);
    return 0;
}
