#include "agent/runtimes/clr/source/overloads.h"

#include "agent/runtimes/clr/names.h"
#include "agent/runtimes/clr/source/signature.h"
#include "base/metadata_format.h"

enum { METADATA_GET_TYPE_REF_PROPS = 14, METADATA_ENUM_METHODS_WITH_NAME = 19 };
enum { TYPE_REF = 0x01, LONGEST_NAME = 1024, MOST_OVERLOADS = 256 };

struct method {
    struct signature_names names; /* it is first, so that its functions can cast it to this */
    struct com_object *metadata;
    uint32_t token;
    uint32_t owner;
    struct span signature;
};

/* A parameter's type is shown without its namespace, enclosing types or arity. */
static bool add_type(const struct signature_names *names, struct text *text, uint32_t token)
{
    struct com_object *metadata = ((const struct method *)names)->metadata;
    wchar units[LONGEST_NAME];
    uint32_t ignored;
    struct text whole = {0};
    hresult result = token >> METADATA_TABLE_SHIFT == TYPE_REF
                         ? COM_METHOD(metadata, METADATA_GET_TYPE_REF_PROPS, uint32_t, uint32_t *,
                                      wchar *, uint32_t, uint32_t *)(metadata, token, &ignored,
                                                                     units, LONGEST_NAME, &ignored)
                         : COM_METHOD(metadata, METADATA_GET_TYPE_DEF_PROPS, uint32_t, wchar *,
                                      uint32_t, uint32_t *, uint32_t *, uint32_t *)(
                               metadata, token, units, LONGEST_NAME, &ignored, &ignored, &ignored);
    if (result < S_OK)
        return false;
    text_add_utf16(&whole, units, LONGEST_NAME);
    const char *dot = strrchr(text_string(&whole), '.');
    const char *name = dot ? dot + 1 : text_string(&whole);
    text_add_bytes(text, name, strcspn(name, "`"));
    text->failed |= whole.failed;
    text_free(&whole);
    return true;
}

static bool add_generic_parameter(const struct signature_names *names, struct text *text,
                                  bool is_of_method, uint32_t index)
{
    const struct method *method = (const struct method *)names;
    return names_add_generic_parameter(text, method->metadata,
                                       is_of_method ? method->token : method->owner, index);
}

/* `name` may be NULL. */
static bool describe(struct com_object *metadata, uint32_t token, struct method *method,
                     wchar name[LONGEST_NAME])
{
    uint32_t size = 0;
    uint32_t ignored;
    *method = (struct method){
        .names = {add_type, add_generic_parameter}, .metadata = metadata, .token = token};
    hresult result =
        COM_METHOD(metadata, METADATA_GET_METHOD_PROPS, uint32_t, uint32_t *, wchar *, uint32_t,
                   uint32_t *, uint32_t *, const uint8_t **, uint32_t *, uint32_t *, uint32_t *)(
            metadata, token, &method->owner, name, name ? LONGEST_NAME : 0, &ignored, &ignored,
            &method->signature.bytes, &size, &ignored, &ignored);
    method->signature.size = size;
    return result == S_OK;
}

static bool reads_alike(const struct method *method, const struct text *parameters,
                        uint32_t other_token)
{
    struct method other;
    struct text others = {0};
    bool is_alike = describe(method->metadata, other_token, &other, NULL) &&
                    signature_arity(other.signature) == signature_arity(method->signature) &&
                    signature_add_parameters(&others, other.signature, &other.names) &&
                    strcmp(others.bytes, parameters->bytes) == 0;
    text_free(&others);
    return is_alike;
}

void overloads_add_parameters(struct text *name, struct com_object *metadata, uint32_t token)
{
    wchar units[LONGEST_NAME];
    uint32_t tokens[MOST_OVERLOADS];
    uint32_t count = 0;
    void *enumeration = NULL;
    struct method method;
    struct text parameters = {0};
    if (!describe(metadata, token, &method, units))
        return;
    COM_METHOD(metadata, METADATA_ENUM_METHODS_WITH_NAME, void **, uint32_t, const wchar *,
               uint32_t *, uint32_t, uint32_t *)
    (metadata, &enumeration, method.owner, units, tokens, MOST_OVERLOADS, &count);
    if (enumeration)
        COM_METHOD(metadata, METADATA_CLOSE_ENUM, void *)(metadata, enumeration);
    if (count > 1 && signature_add_parameters(&parameters, method.signature, &method.names)) {
        unsigned number = 1;
        for (uint32_t i = 0; i < count; i++)
            number += tokens[i] < token && reads_alike(&method, &parameters, tokens[i]);
        text_add(name, parameters.bytes);
        if (number > 1)
            text_format(name, "#%u", number);
    }
    text_free(&parameters);
}
