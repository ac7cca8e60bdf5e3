/* What a module's metadata says of its types and methods, for their names. It is read straight from
 * the module's image, which is several times faster than asking the runtime. Only what was emitted
 * or added while the program runs has to be asked for. */
#pragma once

#include "agent/runtimes/clr/com.h"
#include "base/assembly_tables.h"

/* Exactly one of these is set. */
struct definitions {
    const struct assembly_tables *tables;
    struct com_object *import; /* the runtime's IMetaDataImport2 */
};

/* Each of these adds a name, or returns false or 0 and adds nothing. Types and methods are given by
 * their tokens. */

/* Adds Namespace.Name. */
bool definitions_add_type(const struct definitions *from, struct text *name, uint32_t type);
/* Returns the token of the method's type. */
uint32_t definitions_add_method(const struct definitions *from, struct text *name, uint32_t method);
bool definitions_add_generic_parameter(const struct definitions *from, struct text *name,
                                       uint32_t owner, uint32_t index);

/* Returns 0 for a type that is not nested. */
uint32_t definitions_enclosing_type(const struct definitions *from, uint32_t type);
