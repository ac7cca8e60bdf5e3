#include "agent/runtimes/clr/definitions.h"

#include "agent/runtimes/clr/types.h"

enum { LONGEST_NAME = 1024 };

static uint32_t type_token(uint32_t row)
{
    return row ? TABLE_TYPE_DEF << METADATA_TABLE_SHIFT | row : 0;
}

static bool add_string(struct text *name, const char *string)
{
    size_t length = strnlen(string, LONGEST_NAME);
    if (length < LONGEST_NAME)
        text_add_bytes(name, string, length);
    else
        text_add_valid(name, string, LONGEST_NAME - 1);
    return length > 0;
}

static bool add_units(struct text *name, hresult result, const wchar units[LONGEST_NAME])
{
    if (result < S_OK || !units[0])
        return false;
    text_add_utf16(name, units, LONGEST_NAME);
    return true;
}

bool definitions_add_type(const struct definitions *from, struct text *name, uint32_t type)
{
    if (from->tables) {
        struct type_name found = assembly_type_name(from->tables, type);
        if (*found.name && add_string(name, found.space))
            text_add(name, ".");
        return add_string(name, found.name);
    }
    wchar units[LONGEST_NAME];
    uint32_t ignored;
    hresult result = COM_METHOD(from->import, METADATA_GET_TYPE_DEF_PROPS, uint32_t, wchar *,
                                uint32_t, uint32_t *, uint32_t *, uint32_t *)(
        from->import, type, units, LONGEST_NAME, &ignored, &ignored, &ignored);
    return add_units(name, result, units);
}

uint32_t definitions_add_method(const struct definitions *from, struct text *name, uint32_t method)
{
    if (from->tables) {
        uint32_t row = method & METADATA_ROW_MASK;
        uint32_t type = type_token(assembly_method_owner(from->tables, row));
        return type && add_string(name, assembly_method_name(from->tables, row)) ? type : 0;
    }
    wchar units[LONGEST_NAME];
    uint32_t type = 0;
    uint32_t ignored;
    const void *signature;
    hresult result =
        COM_METHOD(from->import, METADATA_GET_METHOD_PROPS, uint32_t, uint32_t *, wchar *, uint32_t,
                   uint32_t *, uint32_t *, const void **, uint32_t *, uint32_t *,
                   uint32_t *)(from->import, method, &type, units, LONGEST_NAME, &ignored, &ignored,
                               &signature, &ignored, &ignored, &ignored);
    return type && add_units(name, result, units) ? type : 0;
}

bool definitions_add_generic_parameter(const struct definitions *from, struct text *name,
                                       uint32_t owner, uint32_t index)
{
    if (from->tables)
        return add_string(name, assembly_generic_parameter(from->tables, owner, index));
    wchar units[LONGEST_NAME];
    uint32_t parameters[MOST_ARGUMENTS];
    uint32_t count = 0;
    uint32_t ignored;
    void *enumeration = NULL;
    COM_METHOD(from->import, METADATA_ENUM_GENERIC_PARAMS, void **, uint32_t, uint32_t *, uint32_t,
               uint32_t *)
    (from->import, &enumeration, owner, parameters, MOST_ARGUMENTS, &count);
    if (enumeration)
        COM_METHOD(from->import, METADATA_CLOSE_ENUM, void *)(from->import, enumeration);
    if (index >= count)
        return false;
    hresult result = COM_METHOD(from->import, METADATA_GET_GENERIC_PARAM_PROPS, uint32_t,
                                uint32_t *, uint32_t *, uint32_t *, uint32_t *, wchar *, uint32_t,
                                uint32_t *)(from->import, parameters[index], &ignored, &ignored,
                                            &ignored, &ignored, units, LONGEST_NAME, &ignored);
    return add_units(name, result, units);
}

uint32_t definitions_enclosing_type(const struct definitions *from, uint32_t type)
{
    uint32_t enclosing = 0;
    if (from->tables)
        return type_token(assembly_enclosing_type(from->tables, type & METADATA_ROW_MASK));
    hresult result = COM_METHOD(from->import, METADATA_GET_NESTED_CLASS_PROPS, uint32_t,
                                uint32_t *)(from->import, type, &enclosing);
    return result == S_OK ? enclosing : 0;
}
