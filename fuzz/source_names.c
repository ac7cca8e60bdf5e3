/* Fuzzes the rewriting of generated names. */
#include "fuzz.h"

#include "profile/symbols/source_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text shown = {0};
    char *name = strndup((const char *)data, size);
    source_name_add(&shown, name);
    require(strchr(name, '<') || strcmp(text_string(&shown), name) == 0);
    source_name_add_type(&shown, name);
    text_free(&shown);
    free(name);
    return 0;
}
