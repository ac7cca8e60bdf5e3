/* A folder that gets a file for each profile of each period. */
#pragma once

#include "profile/model/profile.h"

/* Makes it if need be, and says now if it cannot be written. */
void folder_prepare(const char *folder);
/* Makes it again if it has gone. A profile that cannot be written is counted as not delivered. */
void folder_write(const char *folder, const struct profile *profile);
/* Removes the oldest of such files, any process's, until the rest fit. It touches no other file. */
void folder_trim(const char *folder, uint64_t most_bytes);
