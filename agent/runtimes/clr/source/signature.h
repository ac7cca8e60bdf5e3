/* Writes a method's parameter types as C# does, from its signature. The source is ECMA-335,
 * partition II, section 23.2. */
#pragma once

#include "base/span.h"

/* The names that a signature only refers to. Each function appends one, or returns false. */
struct signature_names {
    bool (*add_type)(const struct signature_names *names, struct text *text, uint32_t token);
    bool (*add_generic_parameter)(const struct signature_names *names, struct text *text,
                                  bool is_of_method, uint32_t index);
};

/* Appends a list such as "(int, ref List<T>)". On failure, it may have added a part. */
bool signature_add_parameters(struct text *text, struct span signature,
                              const struct signature_names *names);
/* Returns how many type parameters the method has. */
uint32_t signature_arity(struct span signature);
