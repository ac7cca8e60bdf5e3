#include "profile/profile.h"

#include <string.h>

void profile_start(struct profile *profile, int64_t start_nanoseconds, int64_t period_nanoseconds)
{
    *profile = (struct profile){.start_nanoseconds = start_nanoseconds,
                                .period_nanoseconds = period_nanoseconds};
}

static bool set_closed(struct profile *profile, bool is_closed)
{
    profile->strings.is_closed = profile->functions.is_closed = is_closed;
    profile->locations.is_closed = profile->stacks.is_closed = is_closed;
    return is_closed;
}

bool profile_close_if_full(struct profile *profile)
{
    return set_closed(profile, profile->strings.bytes + profile->functions.bytes +
                                       profile->locations.bytes + profile->stacks.bytes >=
                                   profile->most_bytes);
}

void profile_open(struct profile *profile)
{
    set_closed(profile, false);
}

uint32_t profile_string(struct profile *profile, const char *string)
{
    if (profile->strings.count == 0 && intern(&profile->strings, "", 0) == INTERN_FAILED)
        return 0;
    int32_t number = intern(&profile->strings, string, strlen(string));
    return number == INTERN_FAILED ? 0 : (uint32_t)number;
}

static uint32_t id_of(struct intern_table *table, const void *key, size_t size)
{
    return (uint32_t)(intern(table, key, size) + 1);
}

uint32_t profile_mapping(struct profile *profile, const struct mapping *mapping)
{
    return id_of(&profile->mappings, mapping, sizeof *mapping);
}

uint32_t profile_location(struct profile *profile, uint64_t address, uint32_t mapping,
                          const char *name, const char *linker_name)
{
    const struct function function = {profile_string(profile, name),
                                      profile_string(profile, linker_name)};
    if (!function.name)
        return 0;
    const struct location location = {address, mapping,
                                      id_of(&profile->functions, &function, sizeof function)};
    return location.function ? id_of(&profile->locations, &location, sizeof location) : 0;
}

bool profile_add(struct profile *profile, const uint32_t *locations, size_t depth, uint64_t count)
{
    uint32_t id = id_of(&profile->stacks, locations, depth * sizeof *locations);
    if (id)
        profile->stacks.entries[id - 1].value += count;
    return id != 0;
}

uint32_t profile_location_name(const struct profile *profile, uint32_t location)
{
    const struct location *place = profile->locations.entries[location - 1].key;
    const struct function *function = profile->functions.entries[place->function - 1].key;
    return function->name;
}
