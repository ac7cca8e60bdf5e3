#include "agent/runtimes/clr/source/signature.h"

#include "base/metadata_format.h"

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
enum { TYPE_REF = 0x01, TYPE_DEF = 0x02, CODED_TAG_BITS = 2 };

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
    const struct signature_names *names;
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

static bool add_named_type(struct reader *reader)
{
    uint32_t coded = blob_take_unsigned(&reader->blob);
    uint32_t tag = coded % (1U << CODED_TAG_BITS);
    uint32_t table = tag == 0 ? TYPE_DEF : TYPE_REF;
    uint32_t row = coded >> CODED_TAG_BITS;
    return tag <= 1 && row > 0 && row <= METADATA_ROW_MASK &&
           reader->names->add_type(reader->names, reader->text,
                                   table << METADATA_TABLE_SHIFT | row);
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
    if (depth++ == DEEPEST_TYPE)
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
        return reader->names->add_generic_parameter(reader->names, reader->text,
                                                    element == METHOD_PARAMETER,
                                                    blob_take_unsigned(&reader->blob));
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

bool signature_add_parameters(struct text *text, struct span signature,
                              const struct signature_names *names)
{
    return add_parameters(&(struct reader){{signature, false}, text, names}, 0) && !text->failed;
}

uint32_t signature_arity(struct span signature)
{
    return take_arity(&(struct blob){signature, false});
}
