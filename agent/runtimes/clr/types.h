/* What the runtime says of types and methods, by their ids. */
#pragma once

#include "agent/runtimes/clr/com.h"

enum { MOST_ARGUMENTS = 32, DEEPEST_TYPE = 6 };

struct arguments {
    uint32_t count; /* it may be over MOST_ARGUMENTS */
    clr_id types[MOST_ARGUMENTS];
};

struct type {
    clr_id module;
    uint32_t token;
    struct arguments arguments;
};

static inline bool types_describe(struct com_object *info, clr_id id, struct type *type)
{
    clr_id parent;
    return id && COM_METHOD(info, INFO_GET_CLASS_ID_INFO2, clr_id, clr_id *, uint32_t *, clr_id *,
                            uint32_t, uint32_t *, clr_id *)(
                     info, id, &type->module, &type->token, &parent, MOST_ARGUMENTS,
                     &type->arguments.count, type->arguments.types) == S_OK;
}

static inline bool types_is_array(struct com_object *info, clr_id id, clr_id *element,
                                  uint32_t *rank)
{
    uint32_t element_kind;
    return id && COM_METHOD(info, INFO_IS_ARRAY_CLASS, clr_id, uint32_t *, clr_id *,
                            uint32_t *)(info, id, &element_kind, element, rank) == S_OK;
}

/* The owner is 0 for code that is shared between instantiations. */
static inline bool types_describe_method(struct com_object *info, clr_id function,
                                         struct type *method, clr_id *owner)
{
    return COM_METHOD(info, INFO_GET_FUNCTION_INFO2, clr_id, clr_id, clr_id *, clr_id *, uint32_t *,
                      uint32_t, uint32_t *, clr_id *)(
               info, function, 0, owner, &method->module, &method->token, MOST_ARGUMENTS,
               &method->arguments.count, method->arguments.types) == S_OK;
}
