/* From raw samples to named stacks. For the worker alone. */
#pragma once

#include "profile/profile.h"
#include "sampling/samples.h"

void stacks_add_sample(void *profile, const struct sample *sample);
void stacks_add_dropped(struct profile *profile, uint64_t periods);
