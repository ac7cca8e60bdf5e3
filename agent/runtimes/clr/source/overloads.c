#include "agent/runtimes/clr/source/overloads.h"

enum element_type {
    POINTER = 0x0f,
    BY_REFERENCE = 0x10,
    VALUE_TYPE = 0x11,
    CLASS = 0x12,
    TYPE_PARAMETER = 0x13,
    ARRAY = 0x14,
    GENERIC_INSTANCE = 0x15,
    FUNCTION_POINTER = 0x1b,
    VECTOR = 0x1d,
    METHOD_PARAMETER = 0x1e,
    REQUIRED_MODIFIER = 0x1f,
    OPTIONAL_MODIFIER = 0x20,
};

enum { IS_GENERIC = 0x10, DEEPEST_TYPE = 16, MOST_DIMENSIONS = 32, LONGEST_KEYWORD = 16 };
enum { CODED_TAG_BITS = 2, LONGEST_LIST = 1024 };

/* By element type. Those that are not complete in one byte have no entry. */
static const char keywords[][LONGEST_KEYWORD] = {
    [0x01] = "void", "bool",   "char",
    "sbyte",         "byte",   "short",
    "ushort",        "int",    "uint",
    "long",          "ulong",  "float",
    "double",        "string", [0x16] = "TypedReference",
    [0x18] = "nint", "nuint",  [0x1c] = "object"};

struct reader {
    struct blob blob;
    struct text *text;
    const struct assembly_tables *assembly;
    uint32_t method; /* its row */
};

static bool add_type(struct reader *reader, int depth);

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_TYPE bounds it
static bool add_list(struct reader *reader, uint32_t count, const char brackets[2], int depth)
{
    text_add_bytes(reader->text, &brackets[0], 1);
    for (uint32_t i = 0; i < count; i++) {
        text_add(reader->text, i ? ", " : "");
        if (!add_type(reader, depth))
            return false;
    }
    text_add_bytes(reader->text, &brackets[1], 1);
    return !reader->blob.failed;
}

static uint32_t take_arity(struct blob *blob)
{
    return blob_take_unsigned(blob) & IS_GENERIC ? blob_take_unsigned(blob) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static bool add_parameters(struct reader *reader, int depth)
{
    size_t start = reader->text->length;
    take_arity(&reader->blob);
    uint32_t count = blob_take_unsigned(&reader->blob);
    bool has_return_type = add_type(reader, depth);
    text_truncate(reader->text, start);
    return has_return_type && add_list(reader, count, "()", depth);
}

/* It is shown without its namespace, enclosing types or arity. */
static bool add_named_type(struct reader *reader)
{
    uint32_t coded = blob_take_unsigned(&reader->blob);
    uint32_t tag = coded % (1U << CODED_TAG_BITS);
    uint32_t table = tag == 0 ? TABLE_TYPE_DEF : TABLE_TYPE_REF;
    uint32_t row = coded >> CODED_TAG_BITS;
    if (tag > 1 || row > METADATA_ROW_MASK)
        return false;
    const char *name =
        assembly_type_name(reader->assembly, table << METADATA_TABLE_SHIFT | row).name;
    text_add_bytes(reader->text, name, strcspn(name, "`"));
    return *name;
}

static bool add_generic_parameter(struct reader *reader, bool is_of_method)
{
    uint32_t owner = is_of_method ? TABLE_METHOD_DEF << METADATA_TABLE_SHIFT | reader->method
                                  : TABLE_TYPE_DEF << METADATA_TABLE_SHIFT |
                                        assembly_method_owner(reader->assembly, reader->method);
    const char *name =
        assembly_generic_parameter(reader->assembly, owner, blob_take_unsigned(&reader->blob));
    text_add(reader->text, name);
    return *name;
}

/* The rank is followed by a list of sizes and a list of lower bounds, which C# does not show. */
static bool add_array_shape(struct reader *reader)
{
    uint32_t rank = blob_take_unsigned(&reader->blob);
    for (int list = 0; list < 2; list++) {
        for (uint32_t i = blob_take_unsigned(&reader->blob); i > 0 && !reader->blob.failed; i--)
            blob_take_unsigned(&reader->blob);
    }
    text_add(reader->text, "[");
    for (uint32_t i = 1; i < rank && i < MOST_DIMENSIONS; i++)
        text_add(reader->text, ",");
    text_add(reader->text, "]");
    return rank > 0 && rank <= MOST_DIMENSIONS;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static bool add_type(struct reader *reader, int depth)
{
    uint32_t element = blob_take_unsigned(&reader->blob);
    if (depth++ == DEEPEST_TYPE || reader->text->length > LONGEST_LIST)
        return false;
    switch (element) {
    case POINTER:
    case VECTOR:
        if (!add_type(reader, depth))
            return false;
        text_add(reader->text, element == POINTER ? "*" : "[]");
        return true;
    case BY_REFERENCE:
        text_add(reader->text, "ref ");
        return add_type(reader, depth);
    case VALUE_TYPE:
    case CLASS:
        return add_named_type(reader);
    case TYPE_PARAMETER:
    case METHOD_PARAMETER:
        return add_generic_parameter(reader, element == METHOD_PARAMETER);
    case ARRAY:
        return add_type(reader, depth) && add_array_shape(reader);
    case GENERIC_INSTANCE:
        return add_type(reader, depth) &&
               add_list(reader, blob_take_unsigned(&reader->blob), "<>", depth);
    case FUNCTION_POINTER:
        text_add(reader->text, "delegate*");
        return add_parameters(reader, depth);
    case REQUIRED_MODIFIER:
    case OPTIONAL_MODIFIER:
        blob_take_unsigned(&reader->blob);
        return add_type(reader, depth);
    default:
        if (element >= sizeof keywords / sizeof *keywords || !keywords[element][0])
            return false;
        text_add(reader->text, keywords[element]);
        return true;
    }
}

static struct blob signature_of(const struct assembly_tables *assembly, uint32_t method)
{
    return (struct blob){assembly_method_signature(assembly, method), false};
}

static bool describe(const struct assembly_tables *assembly, uint32_t method, struct text *list)
{
    return add_parameters(&(struct reader){signature_of(assembly, method), list, assembly, method},
                          0) &&
           !list->failed;
}

/* Methods with different numbers of type parameters already have different names. */
static bool reads_alike(const struct assembly_tables *assembly, uint32_t method,
                        const struct text *list, uint32_t other)
{
    struct blob signature = signature_of(assembly, method);
    struct blob other_signature = signature_of(assembly, other);
    struct text other_list = {0};
    bool is_alike = take_arity(&signature) == take_arity(&other_signature) &&
                    describe(assembly, other, &other_list) &&
                    strcmp(other_list.bytes, list->bytes) == 0;
    text_free(&other_list);
    return is_alike;
}

void overloads_add_parameters(struct text *name, const struct assembly_tables *assembly,
                              uint32_t token)
{
    const uint32_t method = token & METADATA_ROW_MASK;
    const uint32_t type = assembly_method_owner(assembly, method);
    const uint32_t end = assembly_first_method(assembly, type + 1);
    struct text list = {0};
    bool is_overloaded = false;
    unsigned number = 1;
    for (uint32_t other = assembly_first_method(assembly, type); other < end; other++) {
        if (other == method || !assembly_have_same_name(assembly, method, other))
            continue;
        is_overloaded = is_overloaded || describe(assembly, method, &list);
        if (!is_overloaded)
            break;
        number += other < method && reads_alike(assembly, method, &list, other);
    }
    if (is_overloaded)
        text_add(name, list.bytes);
    if (number > 1)
        text_format(name, "#%u", number);
    text_free(&list);
}
