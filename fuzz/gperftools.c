/* Fuzzes the reader of gperftools' CPU profiles. */
#include "fuzz.h"

#include "profile/formats/gperftools_reader.h"

/* A file is either refused with a reason, or gives frames that lie within their mappings. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct saved_profile saved;
    bool is_read = gperftools_parse((struct span){data, size}, &saved);
    require(is_read == (saved.error.length == 0));
    for (uint32_t location = 1; location <= saved.catalog.locations.count; location++) {
        const struct frame_description frame = catalog_describe(&saved.catalog, location);
        const struct mapping *mapping =
            frame.mapping ? saved.catalog.mappings.entries[frame.mapping - 1].key : NULL;
        require(!mapping || (mapping->start <= frame.address && frame.address < mapping->end));
    }
    saved_free(&saved);
    return 0;
}
