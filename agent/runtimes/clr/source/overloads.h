/* Tells a method from the others of its name in its type. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/text.h"

/* If the method with this MethodDef token has overloads, appends its parameter types, as in
 * "(int, string)". Where even those read alike, the second such method also gets "#2". */
void overloads_add_parameters(struct text *name, struct com_object *metadata, uint32_t token);
