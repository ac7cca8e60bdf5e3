#include "agent/runtimes/clr/names.h"

#include "agent/runtimes/clr/clr.h"
#include "agent/runtimes/clr/definitions.h"
#include "agent/runtimes/clr/metadata.h"
#include "agent/runtimes/clr/types.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_NESTING = 16, LONGEST_WHOLE_NAME = 4096 };

/* The tables do not have what a tool has added to the module since it was loaded. */
static bool open_definitions(struct clr *clr, clr_id module, uint32_t token,
                             struct definitions *from)
{
    const struct assembly_tables *tables = metadata_tables(clr, module);
    uint32_t table = token >> METADATA_TABLE_SHIFT;
    if (tables && table < ASSEMBLY_TABLES &&
        (token & METADATA_ROW_MASK) <= tables->tables[table].count)
        *from = (struct definitions){.tables = tables};
    else
        *from = (struct definitions){.import = metadata_open_in_runtime(clr, module)};
    return from->tables || from->import;
}

static void close_definitions(const struct definitions *from)
{
    if (from->import)
        com_release(from->import);
}

/* One level of a type, without its arity. Only the outermost has a namespace. */
static bool add_definition(struct text *name, const struct definitions *from, uint32_t token,
                           char separator)
{
    size_t start = name->length;
    if (!definitions_add_type(from, name, token) || name->length == start)
        return false;
    char *arity = strrchr(name->bytes + start, '`');
    if (arity && arity[1 + strspn(arity + 1, "0123456789")] == '\0')
        text_truncate(name, (size_t)(arity - name->bytes));
    char *dot = strrchr(name->bytes + start, '.');
    if (dot)
        *dot = separator;
    return true;
}

static bool add_nested(struct text *name, const struct definitions *from, uint32_t token,
                       char separator)
{
    uint32_t levels[DEEPEST_NESTING] = {token};
    size_t outer = 0;
    while (outer + 1 < DEEPEST_NESTING &&
           (levels[outer + 1] = definitions_enclosing_type(from, levels[outer])))
        outer++;
    bool added = add_definition(name, from, levels[outer], separator);
    while (added && outer-- > 0) {
        text_add(name, ".");
        added = add_definition(name, from, levels[outer], '.');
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
    struct definitions from = {0};
    if (depth < DEEPEST_TYPE && types_describe(clr->info, id, &type) &&
        open_definitions(clr, type.module, type.token, &from) &&
        add_nested(name, &from, type.token, separator))
        add_arguments(clr, name, &type.arguments, '.', depth + 1);
    else
        text_add(name, "...");
    close_definitions(&from);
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

/* Code that is shared between instantiations has no type of its own, only parameters. */
static void add_parameters(struct text *name, const struct definitions *from, uint32_t token)
{
    uint32_t count = 0;
    for (; count < MOST_ARGUMENTS; count++) {
        size_t start = name->length;
        text_add(name, count == 0 ? "<" : ", ");
        if (!definitions_add_generic_parameter(from, name, token, count)) {
            text_truncate(name, start);
            break;
        }
    }
    if (count > 0)
        text_add(name, ">");
}

bool names_add_member(struct clr *clr, struct text *name, clr_id module, uint32_t token,
                      clr_id owner)
{
    size_t start = name->length;
    struct definitions from;
    struct text member = {0};
    struct type type;
    if (!open_definitions(clr, module, token, &from))
        return false;
    uint32_t owner_token = definitions_add_method(&from, &member, token);
    bool is_added = owner_token && add_nested(name, &from, owner_token, '!');
    if (is_added) {
        if (types_describe(clr->info, owner, &type))
            add_arguments(clr, name, &type.arguments, '.', 0);
        else
            add_parameters(name, &from, owner_token);
        text_add(name, ".");
        text_add(name, text_string(&member));
        name->failed |= member.failed;
    } else {
        text_truncate(name, start);
    }
    close_definitions(&from);
    text_free(&member);
    return is_added;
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
    return names_version_at(clr, address, NULL);
}
