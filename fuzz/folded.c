/* Fuzzes the reader of folded stacks. */
#include "fuzz.h"

#include "profile/formats/folded_reader.h"

/* A file is either refused with a reason, or gives stacks that have frames and positive counts. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct saved_profile saved;
    const struct span file = {data, size};
    if (!folded_is_text(file))
        return 0;
    bool is_read = folded_parse(file, &saved);
    require(is_read == (saved.error.length == 0));
    for (uint32_t i = 0; i < saved.profile.stacks.count; i++) {
        const struct stack stack = profile_stack(&saved.profile, i);
        require(stack.depth > 0 && stack.values[0] > 0);
        require(*catalog_describe(&saved.catalog, stack.locations[0]).name);
    }
    saved_free(&saved);
    return 0;
}
