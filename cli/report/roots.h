/* Turns a label into each stack's root frame, for formats that have no labels. */
#pragma once

#include "profile/model/profile.h"

/* Whether more than one process has sampled stacks, which such a format would mix. */
bool roots_have_several_processes(const struct profile *profile);

/* Copies a profile, and gives each stack that has a label the root `[LABEL: VALUE]`. For "process"
 * and "thread", the value is the name, followed by the id if `with_id` is set. Returns false if
 * memory ran out. The caller must clear the copy in either case. */
bool roots_add(struct profile *copy, const struct profile *profile, const char *label,
               bool with_id);
