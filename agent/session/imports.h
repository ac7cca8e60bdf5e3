/* Redirecting the calls that one loaded object makes to a function of another. */
#pragma once

#include <stdbool.h>

/* Points the object's slot for that function, in its global offset table, at the replacement. The
 * object is the one that holds an address. Unless `previous` is NULL, it gets what the slot held,
 * before the replacement can be called. Returns false if there is no slot that can be written. */
bool imports_replace(const void *address, const char *name, void *replacement, void **previous);
