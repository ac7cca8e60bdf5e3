/* Fuzzes the pprof reader, and the writers of every format. */
#include "fuzz.h"

#include "profile/formats/formats.h"
#include "profile/formats/pprof_reader.h"

/* Any profile that is read must be writable in every format, and its pprof must be readable. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct saved_profile saved;
    bool is_read = saved_parse((struct span){data, size}, NULL, &saved);
    require(is_read == (saved.error.length == 0));
    for (const struct format *format = formats; is_read && format->extension; format++) {
        struct text file = {0};
        format->write(&saved.profile, &file);
        if (format->write == format_pprof) {
            struct saved_profile again;
            require(saved_parse(span_of(&file), NULL, &again));
            saved_free(&again);
        }
        text_free(&file);
    }
    saved_free(&saved);
    return 0;
}
