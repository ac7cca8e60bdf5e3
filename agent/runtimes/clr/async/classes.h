/* Asking the runtime what part a class plays in a chain of continuations. */
#pragma once

#include "agent/runtimes/clr/async/hints.h"
#include "agent/runtimes/clr/com.h"
#include "base/text.h"

enum { METADATA_METHODS_WITH_NAME = 19, METADATA_FIELDS_WITH_NAME = 21 };

enum class_role {
    ROLE_LINK,          /* the chain goes on, or ends here if its layout has no next field */
    ROLE_COMPLETED,     /* the marker that replaces the continuation of a task that has ended */
    ROLE_RUNTIME_ASYNC, /* .NET 11's continuations, which have no boxes */
};

struct class_description {
    struct class_layout layout;
    uint8_t role;
};

/* If the class is a box, this also adds the name of its state machine's MoveNext. The id may be any
 * number, but if it is a class, that must not be unloaded meanwhile. */
bool classes_describe(struct clr *clr, clr_id id, struct class_description *description,
                      struct text *name);
/* Returns the offset of Task's continuation in words, or 0 if method_table.h does not fit it. */
uint8_t classes_check_task(struct clr *clr, clr_id task);
/* Returns the token of a type's method or field, or 0. */
uint32_t classes_find_member(struct com_object *metadata, unsigned slot, uint32_t type,
                             const wchar *name);
