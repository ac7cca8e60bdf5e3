#include "agent/runtimes/clr/names.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/metadata.h"
#include "agent/runtimes/clr/types.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 1024, DEEPEST_NESTING = 16, LONGEST_WHOLE_NAME = 4096 };

/* One level of a type, without its arity. Only the outermost has a namespace. */
static bool add_definition(struct text *name, struct com_object *metadata, uint32_t token,
                           char separator)
{
    wchar units[LONGEST_NAME];
    uint32_t ignored;
    size_t start = name->length;
    if (COM_METHOD(metadata, METADATA_GET_TYPE_DEF_PROPS, uint32_t, wchar *, uint32_t, uint32_t *,
                   uint32_t *, uint32_t *)(metadata, token, units, LONGEST_NAME, &ignored, &ignored,
                                           &ignored) < S_OK)
        return false;
    text_add_utf16(name, units, LONGEST_NAME);
    if (name->length == start)
        return false;
    char *arity = strrchr(name->bytes + start, '`');
    if (arity && arity[1 + strspn(arity + 1, "0123456789")] == '\0')
        text_truncate(name, (size_t)(arity - name->bytes));
    char *dot = strrchr(name->bytes + start, '.');
    if (dot)
        *dot = separator;
    return true;
}

static bool add_nested(struct text *name, struct com_object *metadata, uint32_t token,
                       char separator)
{
    uint32_t levels[DEEPEST_NESTING] = {token};
    size_t outer = 0;
    while (outer + 1 < DEEPEST_NESTING &&
           COM_METHOD(metadata, METADATA_GET_NESTED_CLASS_PROPS, uint32_t,
                      uint32_t *)(metadata, levels[outer], &levels[outer + 1]) == S_OK)
        outer++;
    bool added = add_definition(name, metadata, levels[outer], separator);
    while (added && outer-- > 0) {
        text_add(name, ".");
        added = add_definition(name, metadata, levels[outer], '.');
    }
    return added;
}

static void add_arguments(struct clr *clr, struct text *name, const struct arguments *arguments,
                          char separator, int depth);

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_TYPE bounds it
static void add_type(struct clr *clr, struct text *name, clr_id id, char separator, int depth)
{
    uint32_t rank;
    clr_id element;
    struct type type;
    if (name->length > LONGEST_WHOLE_NAME)
        return;
    if (depth < DEEPEST_TYPE && types_is_array(clr->info, id, &element, &rank)) {
        add_type(clr, name, element, separator, depth + 1);
        text_format(name, "[%.*s]", (int)rank - 1, ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,");
        return;
    }
    struct com_object *metadata = depth < DEEPEST_TYPE && types_describe(clr->info, id, &type)
                                      ? metadata_open(clr, type.module)
                                      : NULL;
    if (metadata && add_nested(name, metadata, type.token, separator))
        add_arguments(clr, name, &type.arguments, '.', depth + 1);
    else
        text_add(name, "...");
    if (metadata)
        com_release(metadata);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static void add_arguments(struct clr *clr, struct text *name, const struct arguments *arguments,
                          char separator, int depth)
{
    for (uint32_t i = 0; i < arguments->count && i < MOST_ARGUMENTS; i++) {
        text_add(name, i == 0 ? "<" : ", ");
        add_type(clr, name, arguments->types[i], separator, depth);
    }
    if (arguments->count > 0)
        text_add(name, ">");
}

/* Returns how many type parameters a type or method has, up to MOST_ARGUMENTS. */
static uint32_t list_parameters(struct com_object *metadata, uint32_t owner,
                                uint32_t parameters[MOST_ARGUMENTS])
{
    void *enumeration = NULL;
    uint32_t count = 0;
    COM_METHOD(metadata, METADATA_ENUM_GENERIC_PARAMS, void **, uint32_t, uint32_t *, uint32_t,
               uint32_t *)
    (metadata, &enumeration, owner, parameters, MOST_ARGUMENTS, &count);
    if (enumeration)
        COM_METHOD(metadata, METADATA_CLOSE_ENUM, void *)(metadata, enumeration);
    return count;
}

static void add_parameter(struct text *name, struct com_object *metadata, uint32_t parameter)
{
    wchar units[LONGEST_NAME] = {0};
    uint32_t ignored;
    COM_METHOD(metadata, METADATA_GET_GENERIC_PARAM_PROPS, uint32_t, uint32_t *, uint32_t *,
               uint32_t *, uint32_t *, wchar *, uint32_t, uint32_t *)
    (metadata, parameter, &ignored, &ignored, &ignored, &ignored, units, LONGEST_NAME, &ignored);
    text_add_utf16(name, units, LONGEST_NAME);
}

/* Code that is shared between instantiations has no type of its own, only parameters. */
static void add_parameters(struct text *name, struct com_object *metadata, uint32_t token)
{
    uint32_t parameters[MOST_ARGUMENTS];
    uint32_t count = list_parameters(metadata, token, parameters);
    for (uint32_t i = 0; i < count; i++) {
        text_add(name, i == 0 ? "<" : ", ");
        add_parameter(name, metadata, parameters[i]);
    }
    if (count > 0)
        text_add(name, ">");
}

bool names_add_generic_parameter(struct text *name, struct com_object *metadata, uint32_t owner,
                                 uint32_t index)
{
    uint32_t parameters[MOST_ARGUMENTS];
    if (index >= list_parameters(metadata, owner, parameters))
        return false;
    add_parameter(name, metadata, parameters[index]);
    return true;
}

static bool add_member(struct clr *clr, struct text *name, struct com_object *metadata,
                       uint32_t token, clr_id owner_id)
{
    wchar units[LONGEST_NAME];
    uint32_t owner_token;
    uint32_t ignored;
    const void *signature;
    struct type owner;
    if (COM_METHOD(metadata, METADATA_GET_METHOD_PROPS, uint32_t, uint32_t *, wchar *, uint32_t,
                   uint32_t *, uint32_t *, const void **, uint32_t *, uint32_t *,
                   uint32_t *)(metadata, token, &owner_token, units, LONGEST_NAME, &ignored,
                               &ignored, &signature, &ignored, &ignored, &ignored) < S_OK ||
        !add_nested(name, metadata, owner_token, '!'))
        return false;
    if (types_describe(clr->info, owner_id, &owner))
        add_arguments(clr, name, &owner.arguments, '.', 0);
    else
        add_parameters(name, metadata, owner_token);
    text_add(name, ".");
    text_add_utf16(name, units, LONGEST_NAME);
    return true;
}

bool names_add_member(struct clr *clr, struct text *name, clr_id module, uint32_t token,
                      clr_id owner)
{
    size_t start = name->length;
    bool added = false;
    for (int attempt = 0; attempt < 2 && !added; attempt++) {
        struct com_object *metadata =
            attempt ? metadata_open_in_runtime(clr, module) : metadata_open(clr, module);
        added = metadata && add_member(clr, name, metadata, token, owner);
        if (metadata)
            com_release(metadata);
        if (!added)
            text_truncate(name, start);
    }
    return added;
}

bool names_add_method(struct clr *clr, struct text *name, clr_id function)
{
    clr_id owner;
    struct type method;
    if (!types_describe_method(clr->info, function, &method, &owner) ||
        !names_add_member(clr, name, method.module, method.token, owner))
        return false;
    add_arguments(clr, name, &method.arguments, '!', 0);
    return true;
}

static bool describe_dynamic(struct clr *clr, clr_id function, clr_id *module, wchar *units,
                             uint32_t *length)
{
    const void *signature;
    uint32_t ignored;
    return COM_METHOD(clr->info, INFO_GET_DYNAMIC_FUNCTION_INFO, clr_id, clr_id *, const void **,
                      uint32_t *, uint32_t, uint32_t *, wchar *)(
               clr->info, function, module, &signature, &ignored, *length, length, units) == S_OK;
}

clr_id names_add_dynamic(struct clr *clr, struct text *name, clr_id function)
{
    clr_id module = 0;
    uint32_t length = 0;
    /* The runtime gives the whole name or none. */
    wchar *units = describe_dynamic(clr, function, &module, NULL, &length)
                       ? calloc(length + 1, sizeof *units)
                       : NULL;
    text_add(name, DYNAMIC_PREFIX);
    if (units && describe_dynamic(clr, function, &module, units, &length))
        text_add_utf16(name, units, length);
    free(units);
    return module;
}

void names_add_type_of(struct clr *clr, struct text *name, clr_id object)
{
    clr_id type;
    if (COM_METHOD(clr->info, INFO_GET_CLASS_FROM_OBJECT, clr_id, clr_id *)(clr->info, object,
                                                                            &type) == S_OK)
        add_type(clr, name, type, '.', 0);
}

clr_id names_version_at(struct clr *clr, uint64_t address, clr_id *rejit)
{
    clr_id function = 0;
    hresult result = COM_METHOD(clr->info, INFO_GET_FUNCTION_FROM_IP3, uint64_t, clr_id *,
                                clr_id *)(clr->info, address, &function, rejit);
    return result == S_OK ? function : 0;
}

clr_id names_method_at(struct clr *clr, uint64_t address)
{
    clr_id rejit;
    return names_version_at(clr, address, &rejit);
}
