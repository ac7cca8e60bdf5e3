/* Naming a stored profile's native frames afterwards, from symbol files. */
#pragma once

#include "profile/model/profile.h"

/* Names the frames that have only a library and an offset, and adds how many it named to *named.
 * A library's debug file must have its build id, and is looked for in the directory first, unless
 * that is NULL. A library with no build id is looked for by its name in the directory, and then at
 * its own path. Returns false, with the profile unchanged, if memory ran out. */
bool rename_native_frames(struct profile *profile, const char *directory, size_t *named);
