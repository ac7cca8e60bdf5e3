/* Tells a method from the others of its name in its type, by its parameter types as C# writes them.
 * The source for signatures is ECMA-335, partition II, section 23.2. */
#pragma once

#include "base/assembly_tables.h"

/* If the method with this MethodDef token has overloads, appends a list such as
 * "(int, ref List<T>)". Where even those read alike, the second such method also gets "#2". */
void overloads_add_parameters(struct text *name, const struct assembly_tables *assembly,
                              uint32_t token);
