#include "agent/runtimes/clr/source/known_methods.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/source/overloads.h"
#include "agent/runtimes/clr/types.h"

enum { KNOWN_METHODS = 2039 }; /* a prime, since ids are aligned */

void known_methods_free(struct known_methods *methods)
{
    for (size_t i = 0; methods->entries && i < KNOWN_METHODS; i++)
        free(methods->entries[i].names);
    free(methods->entries);
    methods->entries = NULL;
}

/* The runtime trusts an id, so one that came from its private data must at least be readable. */
static bool is_readable(clr_id function)
{
    uint64_t word;
    return function % sizeof word == 0 && peek_process(function, &word, sizeof word);
}

static bool is_dynamic(struct clr *clr, clr_id function)
{
    int32_t answer = true;
    COM_METHOD(clr->info, INFO_IS_FUNCTION_DYNAMIC, clr_id, int32_t *)
    (clr->info, function, &answer);
    return answer;
}

static bool describe(struct clr *clr, clr_id function, struct known_method *method)
{
    struct type type;
    clr_id owner;
    struct text stable = {0};
    struct text names = {0};
    if (!is_readable(function) || is_dynamic(clr, function) ||
        !types_describe_method(clr->info, function, &type, &owner) ||
        !names_add_method(clr, &stable, function)) {
        text_free(&stable);
        return false;
    }
    text_add(&names, text_string(&stable));
    const struct assembly_tables *assembly = metadata_tables(clr, type.module);
    if (assembly)
        overloads_add_parameters(&names, assembly, type.token);
    bool has_two_names = names.length > stable.length;
    code_name_cut_to_limit(&names);
    size_t after_name = names.length + 1;
    if (has_two_names) {
        code_name_cut_to_limit(&stable);
        text_add_bytes(&names, "", 1);
        text_add(&names, text_string(&stable));
    }
    char *copy = names.failed || stable.failed ? NULL : malloc(names.length + 1);
    if (copy) {
        free(method->names);
        *method = (struct known_method){function, type.module, type.token,
                                        has_two_names ? (uint32_t)after_name : 0,
                                        memcpy(copy, text_string(&names), names.length + 1)};
    }
    text_free(&stable);
    text_free(&names);
    return copy != NULL;
}

const struct known_method *known_methods_find(struct clr *clr, struct known_methods *methods,
                                              clr_id function)
{
    if (!methods->entries)
        methods->entries = calloc(KNOWN_METHODS, sizeof *methods->entries);
    if (!methods->entries || !function)
        return NULL;
    struct known_method *method = &methods->entries[function % KNOWN_METHODS];
    return method->function == function || describe(clr, function, method) ? method : NULL;
}
